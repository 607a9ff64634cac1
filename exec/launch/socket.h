/* Addresses, and sockets that never block. */
#pragma once

#include <netinet/in.h>
#include <poll.h>

#include "base/error.h"

typedef union {
    struct sockaddr_in6 v6;
    struct sockaddr_in v4;
    struct sockaddr any;
} FcAddress;

typedef struct {
    char text[64];
} FcAddressText;

FcAddress fc_address_loopback(void);
/* The wildcard address of the same family, with the same port. */
FcAddress fc_address_anywhere(FcAddress like);
bool fc_address_resolve(const char *name, int32_t port, FcAddress *address, GError **error);
bool fc_address_of_interface(const char *name, FcAddress *address, GError **error);
bool fc_address_is_loopback(FcAddress address);
FcAddress fc_address_with_port(FcAddress address, int32_t port);
int32_t fc_address_port(FcAddress address);
FcAddressText fc_address_text(FcAddress address);

FcAddress fc_socket_own_address(int descriptor);
FcAddress fc_socket_peer_address(int descriptor);
/* Starts to connect, through `interface` unless it is NULL. Returns -1 with errno set if that fails at once. */
int fc_socket_connect(FcAddress to, const char *interface);
/* Returns -1 with errno set if it cannot listen at the address. */
int fc_socket_listen(FcAddress address);
void fc_socket_set(int descriptor, int level, int option, int value);

/* Closes the descriptor unless it is -1, which it then becomes. */
void fc_close(int *descriptor);
void fc_polls_add(GArray *polls, int descriptor, int events);
/* Returns how many are ready. */
int fc_polls_wait(GArray *polls, double seconds);
double fc_now_s(void);
/* Unpredictable bytes. */
void fc_random_secret(void *secret, size_t bytes);

enum {
    FC_SECRET_BYTES = 32
};
