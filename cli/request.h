/* The collective options that sim, plan and run share. */
#pragma once

#include "cli/scenario.h"
#include "planner/search/cheapest.h"

extern const FcOption fc_request_options[];

#define FC_PLAN_OPTION                                                                                         \
    {                                                                                                          \
        "plan", 0, "FILE", "Use a saved plan, and its cluster unless another is given; or MSCCL XML"           \
    }

typedef struct {
    FcPlanner *planner;
    FcLayout *imported; /* of an MSCCL file */
    GArray *sizes;      /* int64_t */
    FcSearchOptions search;
    bool wants_best;
    bool wants_every_size;   /* the plan reaches beyond the sizes asked, from nothing to the limit */
    int64_t usual_min_bytes; /* the default of -b, set before reading; 0 for 8 */
    int64_t usual_max_bytes; /* the default of -e, set before reading; 0 for 8 GiB */
} FcRequest;

/* Reads --algo and --proto. */
bool fc_read_algorithms(const FcSettings *options, FcCollective collective, FcLimits *limits, bool *wants_best,
                        GError **error);

/* `collective` is the default. */
bool fc_request_read(FcRequest *request, const FcScenario *scenario, FcCollective collective,
                     FcInvocation *invocation, GError **error);
void fc_request_clear(FcRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcRequest, fc_request_clear)

/* Opens the plan if --plan names one, the site and the request, for a command that follows one schedule a size.
 */
bool fc_request_open(FcRequest *request, FcScenario *scenario, FcPlan **plan, FcInvocation *invocation,
                     GError **error);
/* The size and recipe of each outcome, or NULL: the cheapest if that is wanted, which comes timed; else the
 * plan's where it has one, and otherwise NCCL's choice. */
FcOutcome *fc_request_choose(const FcRequest *request, const FcPlan *plan, FcWarnings *warnings,
                             GError **error);

/* A verdict for each size, with only its size filled in. */
FcSearchResult *fc_request_verdicts(const FcRequest *request);
void fc_request_warn_of_untried(const FcRequest *request, const FcSearchResult *verdicts, FcWarnings *warnings);
