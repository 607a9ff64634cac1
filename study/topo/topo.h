/* Describes the cluster of a question's options, and audits it. */
#pragma once

#include "study/topo/audit.h"
#include "study/topo/matrix.h"
#include "study/topo/summary.h"

typedef struct {
    FcScenario scenario;
    FcClusterSummary summary;
    FcPathMatrix matrix;        /* of the job's first node; empty without --matrix */
    FcDefectList defects;       /* empty with --matrix */
    FcDesignCheck design_check; /* empty without --against */
} FcTopoAnswer;

/* `detected` points to a description of this machine, which is taken over, or to NULL. The answer starts from
 * {0}, and is to be cleared even on failure. */
bool fc_examine_cluster(FcTopoAnswer *answer, FcSpec **detected, const FcOptions *options, FcWarnings *warnings,
                        GError **error);
void fc_topo_answer_clear(FcTopoAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcTopoAnswer, fc_topo_answer_clear)
