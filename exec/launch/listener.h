/* A door that keeps strangers from holding anyone up. */
#pragma once

#include "exec/launch/socket.h"

/* A listener. It sends each caller a fresh challenge if asked to, and holds it until its greeting is whole. */
typedef struct FcListener FcListener;

/* NULL with errno set if the address cannot be had. */
FcListener *fc_listener_new(FcAddress address, size_t request_bytes, bool sends_challenge);
void fc_listener_free(FcListener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcListener, fc_listener_free)

int32_t fc_listener_port(const FcListener *listener);
void fc_listener_add_polls(const FcListener *listener, GArray *polls);
/* Hands over a caller that has greeted, or returns -1. `challenge` may be NULL. */
int fc_listener_next(FcListener *listener, void *request, uint8_t challenge[FC_SECRET_BYTES]);
