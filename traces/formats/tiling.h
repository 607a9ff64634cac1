/* Sets of evenly spaced groups, for formats that give a group's size but not its members. */
#pragma once

#include "traces/workload.h"

/* The step between members, or 0 where they are not evenly spaced upwards. */
int32_t fc_stride_of(const int32_t *ranks, int32_t count);

/* Adds the group set that puts every rank in a group of `size` members `stride` apart, and returns its number;
 * or -1 if such groups do not fill the workload's ranks. */
int32_t fc_tile_process_groups(FcWorkload *workload, const char *name, FcParallelDimension dimension,
                               int64_t size, int64_t stride);

/* Adds a program that every rank runs. */
FcRankProgram *fc_tile_program(FcWorkload *workload, const char *file);
