#include "exec/launch/door.h"

#include <errno.h>

enum {
    MAX_CALLERS = 256,
    MAX_GREETING_BYTES = 256
};

typedef struct {
    int descriptor;
    size_t bytes;
    uint8_t challenge[FC_SECRET_BYTES];
    uint8_t greeting[MAX_GREETING_BYTES];
} Caller;

struct FcDoor {
    int listener;
    size_t greeting_bytes;
    bool sends_challenge;
    GArray *callers; /* oldest first */
};

static void caller_clear(gpointer caller)
{
    fc_close(&((Caller *)caller)->descriptor);
}

FcDoor *fc_door_new(FcAddress address, size_t greeting_bytes, bool sends_challenge)
{
    g_assert(greeting_bytes <= MAX_GREETING_BYTES);
    const int listener = fc_socket_listen(address);
    if (listener < 0)
        return NULL;
    FcDoor *door = g_new(FcDoor, 1);
    *door = (FcDoor){listener, greeting_bytes, sends_challenge, FC_ARRAY_OF(Caller)};
    g_array_set_clear_func(door->callers, caller_clear);
    return door;
}

void fc_door_free(FcDoor *door)
{
    if (!door)
        return;
    fc_close(&door->listener);
    g_array_unref(door->callers);
    g_free(door);
}

int32_t fc_door_port(const FcDoor *door)
{
    return fc_address_port(fc_socket_own_address(door->listener));
}

void fc_door_add_polls(const FcDoor *door, GArray *polls)
{
    fc_polls_add(polls, door->listener, POLLIN);
    for (int32_t i = 0; i < FC_LEN(door->callers); i++)
        fc_polls_add(polls, FC_ITEMS(door->callers, Caller)[i].descriptor, POLLIN);
}

/* With the room full, the caller that has kept silent longest makes way. */
static bool admit(FcDoor *door)
{
    Caller caller = {.descriptor = accept4(door->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (caller.descriptor < 0)
        return false;
    if (door->sends_challenge) {
        fc_random_secret(caller.challenge, sizeof caller.challenge);
        (void)send(caller.descriptor, caller.challenge, sizeof caller.challenge, MSG_NOSIGNAL);
    }
    if (FC_LEN(door->callers) == MAX_CALLERS)
        g_array_remove_index(door->callers, 0);
    g_array_append_val(door->callers, caller);
    return true;
}

/* Returns the caller's descriptor if its greeting is now whole. */
static int hear(FcDoor *door, int32_t index, void *greeting, uint8_t *challenge)
{
    Caller *caller = &FC_ITEMS(door->callers, Caller)[index];
    const ssize_t got =
        recv(caller->descriptor, caller->greeting + caller->bytes, door->greeting_bytes - caller->bytes, 0);
    const bool is_gone = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
    int descriptor = -1;
    caller->bytes += (size_t)MAX(got, 0);
    if (caller->bytes == door->greeting_bytes) {
        memcpy(greeting, caller->greeting, caller->bytes);
        if (challenge)
            memcpy(challenge, caller->challenge, sizeof caller->challenge);
        descriptor = caller->descriptor;
        caller->descriptor = -1;
    }
    if (is_gone || descriptor >= 0)
        g_array_remove_index(door->callers, (guint)index);
    return descriptor;
}

int fc_door_next(FcDoor *door, void *greeting, uint8_t challenge[FC_SECRET_BYTES])
{
    int descriptor = -1;
    for (int32_t i = FC_LEN(door->callers) - 1; i >= 0 && descriptor < 0; i--)
        descriptor = hear(door, i, greeting, challenge);
    for (int32_t i = 0; i < MAX_CALLERS / 2 && descriptor < 0 && admit(door); i++)
        descriptor = hear(door, FC_LEN(door->callers) - 1, greeting, challenge);
    return descriptor;
}
