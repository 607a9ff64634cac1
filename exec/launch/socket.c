#include "exec/launch/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    MOST_CALLERS = 256,
    MOST_GREETING_BYTES = 256
};

static socklen_t length_of(FcAddress address)
{
    return address.any.sa_family == AF_INET6 ? sizeof address.v6 : sizeof address.v4;
}

static FcAddress address_from(const struct sockaddr *raw)
{
    FcAddress address = {0};
    memcpy(&address, raw, raw->sa_family == AF_INET6 ? sizeof address.v6 : sizeof address.v4);
    return address;
}

FcAddress fc_address_loopback(void)
{
    FcAddress address = {0};
    address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return address;
}

FcAddress fc_address_anywhere(FcAddress like)
{
    FcAddress address = {0};
    address.any.sa_family = like.any.sa_family;
    return fc_address_with_port(address, fc_address_port(like));
}

/* Every rank must pick the same family from a name that has both. */
bool fc_address_resolve(const char *name, int32_t port, FcAddress *address, GError **error)
{
    struct addrinfo *found = NULL;
    const int problem = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return fc_fail_run(error, "cannot find the host \"%s\": %s; set MASTER_ADDR to the address of rank 0",
                           name, gai_strerror(problem));
    const struct addrinfo *best = found;
    for (const struct addrinfo *other = found->ai_next; other && best->ai_family != AF_INET;
         other = other->ai_next)
        best = other->ai_family == AF_INET ? other : best;
    *address = fc_address_with_port(address_from(best->ai_addr), port);
    freeaddrinfo(found);
    return true;
}

bool fc_address_of_interface(const char *name, FcAddress *address, GError **error)
{
    struct ifaddrs *all = NULL;
    *address = (FcAddress){0};
    for (const struct ifaddrs *one = getifaddrs(&all) == 0 ? all : NULL; one; one = one->ifa_next) {
        if (!one->ifa_addr || strcmp(one->ifa_name, name) != 0 || address->any.sa_family == AF_INET)
            continue;
        const FcAddress found = address_from(one->ifa_addr);
        if (found.any.sa_family == AF_INET ||
            (found.any.sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&found.v6.sin6_addr)))
            *address = found;
    }
    freeifaddrs(all);
    return address->any.sa_family != AF_UNSPEC ||
           fc_fail_run(error,
                       "there is no interface \"%s\" with an address; check --adapters against `ip address`",
                       name);
}

bool fc_address_is_loopback(FcAddress address)
{
    return address.any.sa_family == AF_INET6 ? IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr)
                                             : ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* Both families keep the port in the same place. */
FcAddress fc_address_with_port(FcAddress address, int32_t port)
{
    address.v4.sin_port = htons((uint16_t)port);
    return address;
}

int32_t fc_address_port(FcAddress address)
{
    return ntohs(address.v4.sin_port);
}

FcAddressText fc_address_text(FcAddress address)
{
    char host[INET6_ADDRSTRLEN] = "?";
    (void)getnameinfo(&address.any, length_of(address), host, sizeof host, NULL, 0, NI_NUMERICHOST);
    FcAddressText result;
    g_snprintf(result.text, sizeof result.text, "%s port %d", host, fc_address_port(address));
    return result;
}

FcAddress fc_socket_own_address(int descriptor)
{
    FcAddress address = {0};
    (void)getsockname(descriptor, &address.any, &(socklen_t){sizeof address});
    return address;
}

FcAddress fc_socket_peer_address(int descriptor)
{
    FcAddress address = {0};
    (void)getpeername(descriptor, &address.any, &(socklen_t){sizeof address});
    return address;
}

void fc_socket_set(int descriptor, int level, int option, int value)
{
    (void)setsockopt(descriptor, level, option, &value, sizeof value);
}

/* Callers that a listener accepts inherit these options. */
static int open_socket(FcAddress address)
{
    const int descriptor = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor >= 0) {
        fc_socket_set(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
        fc_socket_set(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    }
    return descriptor;
}

int fc_socket_connect(FcAddress to, const char *interface)
{
    int descriptor = open_socket(to);
    if (descriptor >= 0 && ((interface && setsockopt(descriptor, SOL_SOCKET, SO_BINDTODEVICE, interface,
                                                     (socklen_t)strlen(interface)) != 0) ||
                            (connect(descriptor, &to.any, length_of(to)) != 0 && errno != EINPROGRESS)))
        fc_close(&descriptor);
    return descriptor;
}

void fc_close(int *descriptor)
{
    const int kept = errno;
    if (*descriptor >= 0)
        (void)close(*descriptor);
    *descriptor = -1;
    errno = kept;
}

void fc_polls_add(GArray *polls, int descriptor, int events)
{
    const struct pollfd entry = {descriptor, (short)events, 0};
    g_array_append_val(polls, entry);
}

int fc_polls_wait(GArray *polls, double seconds)
{
    const int64_t nanoseconds = (int64_t)(MAX(seconds, 0) * 1e9);
    const struct timespec span = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    const int ready = ppoll(FC_ITEMS(polls, struct pollfd), polls->len, &span, NULL);
    return MAX(ready, 0);
}

double fc_now_s(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void fc_random_secret(void *secret, size_t bytes)
{
    if (getentropy(secret, bytes) != 0)
        g_error("the kernel gives no random numbers: %s", g_strerror(errno));
}

typedef struct {
    int descriptor;
    size_t bytes;
    uint8_t challenge[FC_SECRET_BYTES];
    uint8_t greeting[MOST_GREETING_BYTES];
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
    g_assert(greeting_bytes <= MOST_GREETING_BYTES);
    int listener = open_socket(address);
    if (listener < 0 || bind(listener, &address.any, length_of(address)) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        fc_close(&listener);
        return NULL;
    }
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
    if (FC_LEN(door->callers) == MOST_CALLERS)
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
    for (int32_t i = 0; i < MOST_CALLERS / 2 && descriptor < 0 && admit(door); i++)
        descriptor = hear(door, FC_LEN(door->callers) - 1, greeting, challenge);
    return descriptor;
}
