/* One run of nccl-tests that is worth making: its command, and the bandwidth that a cluster should give it. */
#pragma once

#include "planner/advice/probe.h"

typedef struct {
    FcCollective collective;
    int32_t nodes;         /* the job's first */
    int32_t gpus_per_node; /* 0: as the job has */
    int32_t groups;        /* that run at once, with rank r in group r mod this; the slowest is reported */
    int64_t bytes;
    const char *variable; /* "NCCL_ALGO=Ring", or NULL */
} FcBenchmark;

/* The change that options make, written as `sim` takes them: "--fault gdr-off --routing static". Only
 * faults, variables, parameters and options of the fabric or the job may be among them. `options` must outlive
 * it. */
FcChange fc_change_of_options(const char *options);

/* The change that leaves `kept` of a node's NICs, spread evenly; with FC_NONE, of every node's. */
char *fc_change_to_fewer_nics(int32_t nics, int32_t kept, int32_t node);

/* On the job's cluster with `change` made. Fails if it cannot run there, or would take seconds to time and
 * `must_be_quick`. */
bool fc_benchmark_busbw(const FcBenchmark *benchmark, const FcJob *job, const char *change, bool must_be_quick,
                        double *busbw_bytes_per_s, GError **error);

/* The same at several sizes, in place of its own. */
bool fc_benchmark_curve(const FcBenchmark *benchmark, const FcJob *job, const char *change, bool must_be_quick,
                        const int64_t *sizes, int32_t count, double *busbw_bytes_per_s, GError **error);

/* For Slurm, with the description's own NCCL variables. */
char *fc_benchmark_command(const FcBenchmark *benchmark, const FcJob *job);

/* How many times its prediction a call may take before it counts as too slow: the end of the healthy range, and
 * twice the model's median error beyond. */
double fc_slowest_healthy_ratio(const FcJob *job, int64_t bytes);
/* The same for the median of a band below the largest sizes, whose errors have longer tails than their range
 * shows. */
double fc_slowest_healthy_band_ratio(const FcJob *job, int64_t bytes);
