/* A quick and optimistic time for a generated step: the longest chain of operations through one rank of each
 * program, with every call as fast as it is alone. Nothing shares a link or a GPU. */
#pragma once

#include "planner/replay.h"

/* Keeps the times of calls from one step to the next. All steps must be of one model on one cluster. */
typedef struct FcPathFinder FcPathFinder;

/* `policy` must outlive it. */
FcPathFinder *fc_path_finder_new(const FcCallPolicy *policy);
void fc_path_finder_free(FcPathFinder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcPathFinder, fc_path_finder_free)

/* The work that it has done, in units of one operation followed. */
int64_t fc_path_finder_effort(const FcPathFinder *finder);

typedef struct {
    double longest_s;
    double mean_s; /* over the programs, as is the next */
    double compute_s;
} FcCriticalPath;

/* With the layers alone, no stage waits for another, and pipeline and data-parallel calls take no time. */
typedef enum {
    FC_PATH_OF_STEP,           /* through the ranks whose groups straddle the most */
    FC_PATH_OF_SLOWEST_LAYERS, /* through the same ranks */
    FC_PATH_OF_FIRST_LAYERS,   /* through each program's first rank, whose groups are whole if any are */
} FcPathScope;

/* Fails if a call cannot run. */
bool fc_critical_path(FcPathFinder *finder, const FcWorkload *workload, const FcJob *job, FcPathScope scope,
                      FcCriticalPath *path, GError **error);
