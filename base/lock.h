/* Locks are POSIX mutexes because ThreadSanitizer sees those, and not GLib's. One that is all zeros is open. */
#pragma once

#include <pthread.h>

static inline pthread_mutex_t *fc_lock(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    return lock;
}

static inline void fc_unlock_at_end(pthread_mutex_t *const *lock)
{
    pthread_mutex_unlock(*lock);
}

/* Holds the lock until the end of the enclosing block. */
#define FC_LOCK_BLOCK(lock)                                                                                    \
    __attribute__((cleanup(fc_unlock_at_end), unused)) pthread_mutex_t *const held_lock = fc_lock(lock)
