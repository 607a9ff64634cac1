/* The collective options that sim and plan share. */
#pragma once

#include "cli/site.h"
#include "planner/cheapest.h"

extern const FcOption fc_request_options[];

typedef struct {
    FcPlanner *planner;
    GArray *sizes; /* int64_t */
    FcSearchOptions search;
    bool wants_best;
} FcRequest;

/* `collective` is the default. */
bool fc_request_read(FcRequest *request, const FcSite *site, FcCollective collective, FcInvocation *invocation,
                     GError **error);
void fc_request_clear(FcRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcRequest, fc_request_clear)

/* A verdict for each size, or NULL. */
FcVerdict *fc_request_search(const FcRequest *request, GError **error);
