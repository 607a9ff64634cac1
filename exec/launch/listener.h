/* Accepts connections and reads a handshake request from each without blocking, so that a silent client delays
 * no other. */
#pragma once

#include "exec/launch/socket.h"

/* A listener sends each client a fresh challenge if `sends_challenge` is set, and holds the client until its
 * whole request has arrived. */
typedef struct FcListener FcListener;

/* Returns NULL with errno set if it cannot listen at the address. */
FcListener *fc_listener_new(FcAddress address, size_t request_bytes, bool sends_challenge);
void fc_listener_free(FcListener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcListener, fc_listener_free)

int32_t fc_listener_port(const FcListener *listener);
void fc_listener_add_polls(const FcListener *listener, GArray *polls);
/* Hands over the socket of a client whose request is complete, or returns -1. `challenge` may be NULL. */
int fc_listener_next(FcListener *listener, void *request, uint8_t challenge[FC_SECRET_BYTES]);
