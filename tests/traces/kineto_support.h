/* Writes small profiler traces, and times what was read from them without the engine. */
#pragma once

#include "tests/traces/workloads.h"

/* Events, each followed by a comma. Times are in microseconds; the order is the correlation id. */
const char *gpu_event(const char *name, int32_t order, int32_t stream, double start, double end,
                      const char *more_args);
const char *host_event(const char *category, const char *name, int32_t order, double start, double end,
                       const char *more_args);
/* A launch that takes no time, and its kernel. */
const char *launched(const char *name, int32_t order, double launch, int32_t stream, double start, double end,
                     const char *more_args);
/* The arguments of a call on floats. */
const char *call_args(const char *collective, int64_t elements, const char *group, const char *ranks);
#define events_of(...) keep(g_strconcat(__VA_ARGS__, NULL), g_free)

const char *trace_text(int32_t rank, int32_t world_size, const char *events);
/* Writes one rank's file into the test's folder, and returns the folder. */
const char *write_rank(int32_t rank, int32_t world_size, const char *events);

/* The longest program, with every sized call taking `call_factor` times as long as recorded. */
double step_us(const FcWorkload *workload, double call_factor);
/* The operations of one kind in a program, as FcOp pointers. */
const GPtrArray *ops_of(const FcWorkload *workload, int32_t program, FcOpKind kind);
#define OP_AT(ops, index) ((const FcOp *)(ops)->pdata[index])
