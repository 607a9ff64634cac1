/* A door that keeps strangers from holding anyone up. */
#pragma once

#include "exec/launch/socket.h"

/* A listener. It sends each caller a fresh challenge if asked to, and holds it until its greeting is whole. */
typedef struct FcDoor FcDoor;

/* NULL with errno set if the address cannot be had. */
FcDoor *fc_door_new(FcAddress address, size_t greeting_bytes, bool sends_challenge);
void fc_door_free(FcDoor *door);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcDoor, fc_door_free)

int32_t fc_door_port(const FcDoor *door);
void fc_door_add_polls(const FcDoor *door, GArray *polls);
/* Hands over a caller that has greeted, or returns -1. `challenge` may be NULL. */
int fc_door_next(FcDoor *door, void *greeting, uint8_t challenge[FC_SECRET_BYTES]);
