/* The workloads that a question's options name, each with the job that runs it. */
#pragma once

#include "study/scenario/request.h"
#include "study/tenants.h"

/* Adds a tenant for each --job, or else the one of --trace or --model; and with --fill, their copies. The
 * scenario is empty for a trace that is replayed as recorded. `is_constant` says that no fault strikes in
 * mid-step. */
bool fc_tenants_open(FcTenants *tenants, const FcScenario *scenario, bool is_constant, const FcOptions *options,
                     FcWarnings *warnings, GError **error);

/* The policy under which a replay makes the request's calls. Fails, ending with `remedy`, if a replay cannot
 * time them. */
bool fc_request_policy(const FcRequest *request, const char *remedy, FcCallPolicy *policy, GError **error);
