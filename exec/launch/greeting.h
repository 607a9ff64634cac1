/* How a process joins the hub. Each side proves that it holds the job's key without sending it, and the process
 * shows a digest of everything that ranks must agree on. */
#pragma once

#include "exec/launch/socket.h"
#include "exec/trial.h"

typedef struct {
    uint8_t bytes[FC_SECRET_BYTES];
} FcDigest;

typedef struct {
    char magic[16];
    int32_t process;
    int32_t processes;
    FcDigest trial;
    FcDigest challenge; /* for the hub to answer */
    FcDigest proof;
} FcGreeting;

typedef enum {
    FC_GREETING_STRAY,
    FC_GREETING_WRONG_KEY,
    FC_GREETING_RANK_TAKEN,
    FC_GREETING_OTHER_TRIAL,
    FC_GREETING_WELCOME,
} FcGreetingVerdict;

FcDigest fc_trial_digest(const FcTrial *trial);
bool fc_digest_equal(const FcDigest *one, const FcDigest *other);

/* The hub's side. `salt` is its own secret, from which all make the token that opens their data connections. */
FcGreetingVerdict fc_greeting_judge(const FcGreeting *greeting, const FcDigest *challenge,
                                    const FcLaunchPlace *place, const FcDigest *trial);
void fc_greeting_answer(int descriptor, const FcGreeting *greeting, FcGreetingVerdict verdict,
                        const FcLaunchPlace *place, const FcDigest *salt);

/* A process's side: tries until the hub answers or most of the timeout has passed. Returns the socket, or -1.
 */
int fc_greet(const FcTrial *trial, const FcLaunchPlace *place, FcAddress hub, FcDigest *token, GError **error);
