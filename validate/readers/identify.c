#include "validate/readers/identify.h"

#include <math.h>

#include "base/names.h"
#include "schedules/algorithm.h"
#include "topologies/node.h"

enum {
    MAX_TOLD_RANKS = 256
}; /* past this, neighbouring counts have the same factor to the digits printed */

FcCollective fc_program_collective(const char *program)
{
    g_autoptr(GString) name = g_string_new(program);
    g_string_replace(name, "_", "", 0);
    const int32_t index = fc_names_find(fc_nccl_collective_names, name->str);
    return index < 0 ? FC_OTHER_COLLECTIVE : (FcCollective)index;
}

/* How far a printed rate may be off: it has two decimals, and one from 1,000 up. */
static double rounding_gbs(double rate_gbs)
{
    return rate_gbs < 1000 ? 0.006 : 0.06;
}

static bool fits_factor(const FcClues *clues, double factor)
{
    return clues->busbw_gbs == 0 || clues->algbw_gbs == 0 ||
           fabs(clues->algbw_gbs * factor - clues->busbw_gbs) <=
               factor * rounding_gbs(clues->algbw_gbs) + rounding_gbs(clues->busbw_gbs);
}

bool fc_run_fits_ranks(const FcRun *run, FcCollective collective, int32_t ranks)
{
    if (run->clues.blocks > 1)
        return run->clues.blocks == ranks;
    return fits_factor(&run->clues, fc_collective_bus_factor(collective, ranks));
}

int32_t fc_run_ranks(const FcRun *run, FcCollective collective)
{
    if (run->ranks > 0)
        return run->ranks;
    if (run->clues.blocks > 1)
        return (int32_t)MIN(run->clues.blocks, FC_MAX_GPUS);
    for (int32_t ranks = 2; ranks <= MAX_TOLD_RANKS; ranks++)
        if (fc_run_fits_ranks(run, collective, ranks))
            return fc_run_fits_ranks(run, collective, ranks + 1) ? 0 : ranks;
    return 0;
}

static uint32_t possible_by_columns(const FcRun *run)
{
    const FcClues *clues = &run->clues;
    if (clues->blocks == 0 || fc_run_group_ranks(run) == 1)
        return FC_BIT(FC_NCCL_COLLECTIVE_COUNT) - 1;
    if (clues->has_root)
        return FC_BIT(clues->blocks > 1 ? FC_OTHER_COLLECTIVE : clues->reduces ? FC_REDUCE : FC_BROADCAST);
    if (clues->blocks > 1 && clues->reduces)
        return FC_BIT(FC_REDUCESCATTER);
    if (clues->blocks > 1 && run->lacks_redop_column)
        return FC_BIT(FC_ALLGATHER);
    if (clues->blocks == 1 && !clues->reduces)
        return FC_BIT(FC_SENDRECV);
    /* All-to-all and send/receive cannot work in place, so that half is never checked. */
    const uint32_t checked = FC_BIT(clues->blocks > 1 ? FC_ALLGATHER : FC_ALLREDUCE);
    const uint32_t unchecked = FC_BIT(clues->blocks > 1 ? FC_ALLTOALL : FC_SENDRECV);
    if (clues->is_in_place_checked)
        return checked;
    return clues->is_out_of_place_checked && clues->is_in_place_unchecked ? unchecked : checked | unchecked;
}

static bool factor_allows(const FcRun *run, FcCollective collective)
{
    if (run->ranks > 0)
        return fits_factor(&run->clues, fc_collective_bus_factor(collective, fc_run_group_ranks(run)));
    const double min = fc_collective_bus_factor(collective, 2);
    const double max = fc_collective_bus_factor(collective, FC_MAX_GPUS);
    const double factor = run->clues.busbw_gbs / MAX(run->clues.algbw_gbs, 1e-9);
    return fits_factor(&run->clues, CLAMP(factor, min, max));
}

uint32_t fc_run_possible_collectives(const FcRun *run)
{
    uint32_t possible = possible_by_columns(run);
    for (FcCollective collective = FC_ALLREDUCE; collective < FC_NCCL_COLLECTIVE_COUNT; collective++)
        if (!factor_allows(run, collective))
            possible &= ~FC_BIT(collective);
    return possible;
}

bool fc_clues_agree(const FcClues *one, const FcClues *other)
{
    const FcClues *fast = one->algbw_gbs > other->algbw_gbs ? one : other;
    const FcClues *slow = fast == one ? other : one;
    const double factor = fast->busbw_gbs / MAX(fast->algbw_gbs, 1e-9);
    return one->blocks == other->blocks && one->reduces == other->reduces && one->has_root == other->has_root &&
           one->is_in_place_checked == other->is_in_place_checked &&
           fabs(slow->algbw_gbs * factor - slow->busbw_gbs) <= 6 * rounding_gbs(fast->busbw_gbs);
}
