/* Ends the program with status 3 and a message when memory runs out. GLib aborts then, and libxml2, Jansson and
 * zlib report it as a damaged file or return less than was asked. They all allocate through these four
 * functions, so the program defines them, and passes each call on to the allocator that it would have reached.
 *
 * Only the program links this file. Code that has a better message of its own calls memalign or mmap. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include <glib.h>

#include "include/fabricast.h"

/* The sanitizers define the same functions. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

static struct {
    void *(*malloc)(size_t bytes);
    void *(*calloc)(size_t count, size_t bytes);
    void *(*realloc)(void *memory, size_t bytes);
    int (*posix_memalign)(void **memory, size_t alignment, size_t bytes);
} next;

/* The first call comes before any thread starts. False while dlsym itself allocates, which it can do without.
 */
static bool find_allocator(void)
{
    static bool has_started;
    if (!has_started) {
        has_started = true;
        next.malloc = dlsym(RTLD_NEXT, "malloc");
        next.calloc = dlsym(RTLD_NEXT, "calloc");
        next.realloc = dlsym(RTLD_NEXT, "realloc");
        next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    }
    return next.posix_memalign != NULL;
}

/* Of threads that fail together, one speaks and the others wait for the end. */
G_GNUC_NORETURN static void give_up(void)
{
    static const char message[] = "fabricast: out of memory; raise the limit that `ulimit -v` shows, lower "
                                  "--threads, or ask about a smaller cluster\n";
    static GMutex lock;
    g_mutex_lock(&lock);
    G_GNUC_UNUSED const ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    _exit(FABRICAST_RUN_FAILED);
}

static void *checked(void *memory, bool is_empty)
{
    if (!memory && !is_empty)
        give_up();
    return memory;
}

/* The parameters have the names that the C library's header gives them. */

void *malloc(size_t size)
{
    return find_allocator() ? checked(next.malloc(size), size == 0) : NULL;
}

void *calloc(size_t nmemb, size_t size)
{
    return find_allocator() ? checked(next.calloc(nmemb, size), nmemb == 0 || size == 0) : NULL;
}

void *realloc(void *ptr, size_t size)
{
    return find_allocator() ? checked(next.realloc(ptr, size), size == 0) : NULL;
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    const int problem = find_allocator() ? next.posix_memalign(memptr, alignment, size) : ENOMEM;
    if (problem == ENOMEM)
        give_up();
    return problem;
}

#endif
