/* The workloads that an invocation names, each with the job that runs it. */
#pragma once

#include "cli/site.h"
#include "traces/workload.h"

typedef struct {
    GPtrArray *workloads; /* FcWorkload */
    GPtrArray *jobs;      /* FcJob; borrowed from the site where there is only its own */
} FcTenants;

/* One for each --job, or else the one of --trace or --model. The site's job may be NULL for a trace that is
 * replayed as recorded. `tenants` is to be cleared even on failure. */
bool fc_tenants_open(FcTenants *tenants, const FcSite *site, FcInvocation *invocation, GError **error);
void fc_tenants_clear(FcTenants *tenants);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcTenants, fc_tenants_clear)
