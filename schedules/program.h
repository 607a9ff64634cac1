/* Some lanes of a channel as a graph: workers, the connections between them with their footprints, and who
 * waits for whom on one rank. The verifier and both engines start from it. */
#pragma once

#include "schedules/pattern.h"

typedef struct {
    const FcLane *lane;
    int32_t index; /* in the lane */
    int32_t member;
    int32_t rank;    /* FC_SWITCH for a switch */
    int32_t channel; /* added to the schedule's, to choose its routes */
    FcRole role;
    int32_t pieces;      /* in a routed lane, each block counts as one */
    double piece_weight; /* its lane's, times its repeats */
    bool reads_memory;   /* other than the input */
    bool writes_memory;
    int32_t first_in; /* in FcProgram.ins */
    int32_t in_count;
    int32_t first_out; /* its outgoing connections are consecutive */
    int32_t out_count;
    int32_t first_wait;
    int32_t wait_count;
} FcWorker;

typedef struct {
    int32_t from;
    int32_t to;
    int32_t pieces; /* it carries this many times the lane's piece weight */
} FcConnection;

typedef struct {
    int32_t worker;
    bool is_by_loop; /* loop i waits for that worker's loop i; otherwise all wait for its end */
} FcWait;

/* Idle workers are left out. A worker waits only for workers before it. */
typedef struct {
    int32_t worker_count;
    FcWorker *workers;
    int32_t connection_count;
    FcConnection *connections;
    int32_t *ins; /* connections, in the order of each worker's operands */
    FcWait *waits;
    int32_t *waiter_starts; /* by worker, into `waiters` */
    int32_t *waiters;       /* by `waits`, or by a listed step */
    int32_t largest_lane;
} FcProgram;

FcProgram *fc_program_new(const FcChannel *channel, int32_t first_lane, int32_t lane_count);
void fc_program_free(FcProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcProgram, fc_program_free)

static inline double fc_connection_weight(const FcProgram *program, const FcConnection *connection)
{
    return connection->pieces * program->workers[connection->from].piece_weight;
}

/* The count includes idle workers. */
double fc_channel_worker_count(const FcChannel *channel);
/* The steps of all workers in one of the schedule's channels, idle ones included. */
double fc_schedule_step_count(const FcSchedule *schedule, int32_t channel);
