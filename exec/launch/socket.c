#include "exec/launch/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <unistd.h>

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

/* Accepted sockets inherit these options from the listening one. */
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

int fc_socket_listen(FcAddress address)
{
    int descriptor = open_socket(address);
    if (descriptor >= 0 &&
        (bind(descriptor, &address.any, length_of(address)) != 0 || listen(descriptor, SOMAXCONN) != 0))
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
