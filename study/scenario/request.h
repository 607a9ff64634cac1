/* The collective that a question's options ask about: its sizes, and how its schedules are to be chosen. */
#pragma once

#include "planner/search/cheapest.h"
#include "study/scenario/open.h"

typedef struct {
    FcPlanner *planner;
    FcPlan *plan;            /* of --plan, or NULL */
    FcLayout *imported;      /* of an MSCCL file */
    GArray *sizes;           /* int64_t */
    FcExpertRouting routing; /* of a dispatch or combine that no plan gives */
    FcSearchOptions search;
    bool wants_best;
    bool wants_every_size; /* the plan reaches beyond the sizes asked, from nothing to the limit */
    /* The caller may set the rest before reading. */
    int64_t usual_min_bytes; /* the default of -b; 0 for 8 */
    int64_t usual_max_bytes; /* the default of -e; 0 for 8 GiB */
    bool is_among_copies;    /* copies of the job take the other nodes */
} FcRequest;

/* Reads --algo and --proto. */
bool fc_read_algorithms(const FcSettings *settings, FcCollective collective, FcLimits *limits, bool *wants_best,
                        GError **error);

/* Whether --collective names a dispatch or a combine. */
bool fc_options_ask_for_experts(const FcOptions *options);

/* `collective` is the default. */
bool fc_request_read(FcRequest *request, const FcScenario *scenario, FcCollective collective,
                     const FcOptions *options, FcWarnings *warnings, GError **error);
/* Opens the plan if --plan names one, the scenario and the request, for a command that follows one schedule a
 * size. */
bool fc_request_open(FcRequest *request, FcScenario *scenario, const FcOptions *options, FcWarnings *warnings,
                     GError **error);
void fc_request_clear(FcRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcRequest, fc_request_clear)

/* An outcome for each size, or NULL. Its recipe is the cheapest if that is wanted, and then it comes timed.
 * Otherwise it is the plan's where the plan has one, and NCCL's choice elsewhere. */
FcOutcome *fc_request_choose(const FcRequest *request, FcWarnings *warnings, GError **error);

/* A verdict for each size, with only its size filled in. */
FcSearchResult *fc_request_verdicts(const FcRequest *request);
void fc_request_warn_of_untried(const FcRequest *request, const FcSearchResult *verdicts, FcWarnings *warnings);
