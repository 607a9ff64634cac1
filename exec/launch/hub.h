/* The hub: every process of a job keeps one connection to it. It passes their letters on, collects their
 * results, and ends them all as soon as one fails, falls silent, or nothing moves. No payload goes through it.
 */
#pragma once

#include "exec/launch/greeting.h"

typedef struct FcHub FcHub;

FcHub *fc_hub_new(const FcTrial *trial, FcWarnings *warnings);
void fc_hub_free(FcHub *hub);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcHub, fc_hub_free)

/* Processes either are seated by whoever started them, or come through a door. `place` must outlive the hub. */
void fc_hub_seat(FcHub *hub, int32_t process, int descriptor);
bool fc_hub_open_door(FcHub *hub, const FcLaunchPlace *place, FcAddress address, GError **error);

/* Serves until the job has ended, one way or the other, and every process has been told. */
bool fc_hub_run(FcHub *hub, int64_t *wrong, GError **error);
/* After a failure: the process whose connection broke, or FC_NONE. */
int32_t fc_hub_lost_process(const FcHub *hub);
