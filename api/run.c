#include <stdio.h>
#include <unistd.h>

#include "api/command.h"
#include "report/trial.h"

/* A rank that is stuck in a driver after a failure cannot be joined, so the call can never return. */
static void abandon(const GError *failure)
{
    (void)fprintf(stderr, "fabricast: %s\n", failure->message);
    _exit(failure->code);
}

static bool answer(const FcOptions *options, FcReport *report, GError **error)
{
    g_auto(FcTrial) trial = {0};
    if (!fc_trial_open(&trial, options, report->warnings, error))
        return false;
    /* Only the first of a launcher's processes reports. */
    if (trial.launch.process > 0) {
        json_decref(g_steal_pointer(&report->json));
        g_ptr_array_set_size(report->warnings, 0);
    }
    g_auto(FcTrialReport) state = {.report = report};
    const FcTrialListener listener = {fc_report_trial_start, fc_report_trial_row, abandon, &state};
    return fc_trial_run(&trial, options, &listener, report->warnings, error);
}

const FcCommand fc_command_run = {
    .syntax =
        {
            .name = "run",
            .takes_cluster = true,
            .takes_collective = true,
            .options =
                (const FcOption[]){
                    FC_PLAN_OPTION,
                    {"iters", 'n', "N", "Timed calls of each size (20)"},
                    {"warmup_iters", 'w', "N", "Calls before those (5)"},
                    {"check", 'c', "N",
                     "Further calls, each on new inputs, of which every element is checked (1)"},
                    {"datatype", 'd', "TYPE", "int32, half, bfloat16, float, double or all (float)"},
                    {"op", 'o', "KIND", "sum, prod, min, max or all (sum)"},
                    {"root", 'r', "RANK", "The root of broadcast and reduce, or all (0)"},
                    {"device", 0, "KIND",
                     "host, cuda, or nccl for the real library (cuda where there is a GPU)"},
                    {"transport", 0, "KIND",
                     "shm, tcp or verbs, between the cluster's nodes (the best present)"},
                    {"adapters", 0, "A,B,..",
                     "This machine's RDMA devices or TCP interfaces, in the order of the NICs"},
                    {"gid-index", 0, "N", "The GID of each RDMA port (the first of RoCE v2, with IPv4 if any)"},
                    {"traffic-class", 0, "N", "The RoCE traffic class, as NCCL_IB_TC (0)"},
                    {"timeout", 0, "SECONDS", "Every rank ends within this of a failure (60)"},
                    {"traffic", 0, NULL,
                     "List the bytes that each rank sent to each peer, beside the footprint"},
                    {0},
                },
        },
    .operand_name = "[CLUSTER]",
    .summary = "How long does the plan really take?",
    .examples = "  fabricast run --node host --nodes 4 --transport tcp -e 16M\n"
                "  srun -N 2 --ntasks-per-node 8 fabricast run --node h100 --nodes 2 -e 8G\n"
                "  mpirun -n 16 -x MASTER_ADDR=gpu01 fabricast run --plan plan.xml --device nccl\n",
    .answer = answer,
};
