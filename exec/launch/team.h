/* A process's ranks, each on a thread of its own, and their line to the hub.
 *
 * Ranks keep no clocks: they note progress, and give up when told that the job has failed. */
#pragma once

#include "exec/launch/greeting.h"
#include "exec/launch/wire.h"

enum {
    FC_EVERYONE = -1
};

typedef struct FcTeam FcTeam;

typedef struct {
    FcTeam *team;
    const FcTrial *trial;
    int32_t rank;
    FcDigest token;        /* known to the job's ranks alone */
    FcAddress own_address; /* of the line to the hub, or loopback */
    FcAddress hub_address;
} FcMember;

/* Runs one rank to its end. On failure it calls fc_member_fail before it lets go of what peers use. */
typedef void (*FcRankBody)(FcMember *member);

/* Runs the ranks of one process over a socket that has joined the hub, and takes that socket over. */
bool fc_team_run(const FcTrial *trial, int32_t process, int descriptor, const FcDigest *token, FcRankBody body,
                 int64_t *wrong, GError **error);

/* Every rank calls this together. Each record of `letters` starts with an int32_t: the rank it goes to, or
 * FC_EVERYONE. They are replaced by those that came, which start with their senders. */
bool fc_member_exchange(FcMember *member, GArray *letters, GError **error);
bool fc_member_barrier(FcMember *member, GError **error);

void fc_member_report(FcMember *member, FcFrameKind kind, const void *payload, size_t bytes);
void fc_member_warn(FcMember *member, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Ends the job, and returns once the hub has told everyone. */
void fc_member_fail(FcMember *member, const GError *failure);

/* The rest are cheap, and may be called from any thread. False, with an error, once the job has failed. */
bool fc_member_goes_on(const FcMember *member, GError **error);
void fc_member_note_progress(FcMember *member);
/* For the message if everything stands still. `doing` is static text such as "waits for", and may name a peer.
 */
void fc_member_note_state(FcMember *member, const char *doing, int32_t peer);
