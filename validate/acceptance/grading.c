#include "validate/acceptance/grading.h"

#include <math.h>

#include "base/units.h"
#include "validate/readers/identify.h"

/* nccl-tests rounds a size down to whole elements for each rank, and a rate to two decimals. */
#define SIZE_ROUNDING 0.01
#define RATE_ROUNDING_BYTES_PER_S (0.005 * FC_GBS)
/* A run that beats its test by this much went over NVLink. */
#define MAX_SPEEDUP 2.5
/* A rail's line rate is within this of what it is expected to give. */
#define MAX_RAIL_SPEEDUP 1.1
/* The limits of the smaller sizes are for a band's median. One size may exceed its limit by this much, which is
 * up to FC_OUTLIER_RATIO times its prediction. */
#define LONE_SIZE_SLACK 1.35

const char *const fc_grade_names[] = {"not run", "pass", "warning", "reject", NULL};

/* Whether each group has one rank on every host. */
static bool is_split_by_rail(const FcRun *run)
{
    g_autoptr(FcIntern) groups = fc_intern_new(sizeof(int64_t));
    g_autoptr(FcIntern) places = fc_intern_new(sizeof(FcListedRank));
    for (int32_t i = 0; i < FC_LEN(run->rank_list); i++) {
        const FcListedRank *rank = &FC_ITEMS(run->rank_list, FcListedRank)[i];
        fc_intern(groups, &(int64_t){rank->group});
        fc_intern(places, rank);
    }
    return places->count == run->ranks && groups->count * run->nodes == run->ranks;
}

/* One rail alone is held to the figures of all rails at once, which it should at least reach. */
static bool has_shape(const FcAcceptanceTest *test, const FcRun *run, FcCollective collective)
{
    /* Between two ranks, both send the buffer once in each direction. */
    const bool is_alike = fc_is_nic_test(test) && test->collective == FC_ALLREDUCE && collective == FC_SENDRECV;
    if ((collective != test->collective && !is_alike) || (run->nodes > 0 && run->nodes != test->nodes))
        return false;
    if (fc_run_is_split(run))
        return run->ranks == test->groups * test->ranks && test->ranks == test->nodes && is_split_by_rail(run);
    const int32_t ranks = fc_run_ranks(run, collective);
    if (ranks == 0 && run->nodes > 0)
        return run->ranks_per_node ? run->ranks_per_node * run->nodes == test->ranks
                                   : strcmp(test->level, "nic") != 0;
    return ranks == test->ranks;
}

/* The longest that a call below the test's size may take, on a straight line between the listed sizes. */
static double longest_time_s(const FcAcceptanceTest *test, int64_t bytes)
{
    double above_bytes = (double)test->bytes;
    double above_s =
        fc_busbw_bytes_per_s(test->collective, test->ranks, test->bytes, 1) / test->reject_bytes_per_s;
    for (int32_t i = 0; test->smaller_sizes && i < FC_LEN(test->smaller_sizes); i++) {
        const FcSmallerSize *size = &FC_ITEMS(test->smaller_sizes, FcSmallerSize)[i];
        const double time_s = fc_busbw_bytes_per_s(test->collective, test->ranks, size->bytes, 1) /
                              (size->reject_share * test->reject_bytes_per_s);
        if (size->bytes <= bytes)
            return time_s +
                   (above_s - time_s) * (double)(bytes - size->bytes) / (above_bytes - (double)size->bytes);
        above_bytes = (double)size->bytes;
        above_s = time_s;
    }
    return above_s;
}

static bool reaches(const FcAcceptanceTest *test, const FcRow *row)
{
    return (double)row->bytes >= (1 - SIZE_ROUNDING) * (double)test->bytes;
}

static FcBand find_slow_band(const FcAcceptanceTest *test, const FcRun *run)
{
    g_autofree double *ratios = FC_NEW(double, run->rows->len);
    for (int32_t i = 0; i < FC_LEN(run->rows); i++) {
        const FcRow *row = &FC_ITEMS(run->rows, FcRow)[i];
        ratios[i] = !reaches(test, row) ? row->time_s / longest_time_s(test, row->bytes) : NAN;
    }
    g_autoptr(GArray) bands = fc_run_bands(run, ratios);
    for (int32_t i = FC_LEN(bands) - 1; i >= 0; i--)
        if (FC_ITEMS(bands, FcBand)[i].lower_median > 1)
            return FC_ITEMS(bands, FcBand)[i];
    return fc_run_outlying_sizes(run, ratios, LONE_SIZE_SLACK);
}

static const FcAcceptanceTest *find_nic_test(const GArray *tests)
{
    for (int32_t i = 0; i < FC_LEN(tests); i++)
        if (strcmp(FC_ITEMS(tests, FcAcceptanceTest)[i].level, "nic") == 0)
            return &FC_ITEMS(tests, FcAcceptanceTest)[i];
    return NULL;
}

/* The least that any algorithm sends out of a node, over the size of the call. */
static double min_share_sent(const FcAcceptanceTest *test)
{
    const double remote_share = (test->nodes - 1.0) / test->nodes;
    if (test->collective == FC_ALLTOALL)
        return remote_share * test->ranks / test->nodes;
    return test->collective == FC_ALLGATHER || test->collective == FC_REDUCESCATTER ? 1.0 / test->nodes : 1;
}

/* The bus bandwidth above which a run cannot have gone the way that the test means. */
static double max_bytes_per_s(const GArray *tests, const FcAcceptanceTest *test)
{
    const FcAcceptanceTest *nic_test = find_nic_test(tests);
    if (!nic_test || nic_test == test || !fc_is_network_test(test))
        return test->nodes > 1 ? MAX_SPEEDUP * test->expected_bytes_per_s : INFINITY;
    const double line_bytes_per_s =
        MAX_RAIL_SPEEDUP * nic_test->expected_bytes_per_s * test->ranks / test->nodes;
    const double min_s = min_share_sent(test) * (double)test->bytes / line_bytes_per_s;
    return MAX(fc_busbw_bytes_per_s(test->collective, test->ranks, test->bytes, min_s),
               MAX_RAIL_SPEEDUP * test->expected_bytes_per_s);
}

static bool shows_mnnvl(const FcRun *run, bool is_on)
{
    const FcSetting *variable = fc_settings_find(run->variables, "NCCL_MNNVL_ENABLE");
    return variable && (strcmp(variable->value, "0") != 0) == is_on;
}

/* An output that does not show its command is taken to be of the test's. */
static FcGap find_rail_gap(const FcAcceptanceTest *test, const FcRun *run)
{
    if (test->groups == 1)
        return FC_GAP_NONE;
    if (!fc_run_is_split(run))
        return FC_GAP_LONE_RAIL;
    return run->modes.has_command && run->modes.average != FC_AVERAGE_MAX ? FC_GAP_NO_SLOWEST : FC_GAP_NONE;
}

FcGrading fc_acceptance_grade(const GArray *tests, const FcAcceptanceTest *test, const FcRun *run,
                              FcCollective collective)
{
    if (!has_shape(test, run, collective))
        return (FcGrading){0};
    const FcRow *rows = FC_ITEMS(run->rows, FcRow);
    const FcRow *largest = &rows[fc_run_largest_row(run)];
    double slowest = INFINITY;
    for (const FcRow *row = rows; row < rows + run->rows->len; row++)
        if (row == largest || reaches(test, row))
            slowest = MIN(slowest, fc_busbw_bytes_per_s(collective, test->ranks, row->bytes, row->time_s));
    if (slowest > max_bytes_per_s(tests, test) || (fc_is_network_test(test) && shows_mnnvl(run, true)))
        return (FcGrading){.gap = FC_GAP_NVLINK};
    const bool is_short = !reaches(test, largest);
    FcGrading grading = {FC_GRADE_REJECT, slowest, .gap = is_short ? FC_GAP_SHORT : find_rail_gap(test, run)};
    if (run->has_wrong_results || (!is_short && slowest + RATE_ROUNDING_BYTES_PER_S < test->reject_bytes_per_s))
        return grading;
    grading.slow_band = find_slow_band(test, run);
    const bool is_low = slowest + RATE_ROUNDING_BYTES_PER_S < test->warning_bytes_per_s;
    if (grading.slow_band.rows == 0)
        grading.grade = is_short ? FC_GRADE_NOT_RUN : is_low ? FC_GRADE_WARNING : FC_GRADE_PASS;
    return grading;
}

bool fc_acceptance_find_network_test(const GArray *tests, const FcRun *run, FcCollective collective,
                                     FcAcceptanceTest *test)
{
    const FcAcceptanceTest *nic_test = find_nic_test(tests);
    if (!nic_test || !fc_is_nic_test(nic_test) || !fc_is_network_test(nic_test) || !shows_mnnvl(run, false) ||
        run->nodes < 2)
        return false;
    for (const FcAcceptanceTest *own = FC_ITEMS(tests, FcAcceptanceTest);
         own < FC_ITEMS(tests, FcAcceptanceTest) + tests->len; own++)
        if (fc_is_network_test(own) && has_shape(own, run, collective))
            return false;
    *test = fc_acceptance_network_test(nic_test, run->nodes);
    return has_shape(test, run, collective);
}

FcCoverage fc_acceptance_coverage(const FcAcceptanceTest *test, const GPtrArray *runs)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    int32_t nodes = 0;
    for (int32_t i = 0; i < FC_LEN(runs); i++) {
        const FcRun *run = runs->pdata[i];
        for (int32_t j = 0; j < FC_LEN(run->host_names); j++)
            g_hash_table_add(hosts, run->host_names->pdata[j]);
        /* Runs that name no host may all have had the same ones. */
        nodes = MAX(test->nodes, (int32_t)g_hash_table_size(hosts));
    }
    nodes = MIN(nodes, test->cover_nodes);
    return (FcCoverage){nodes, fc_ceil_div32(test->cover_nodes - nodes, test->nodes), nodes * test->nics,
                        test->cover_nodes * (test->nics + test->spare_nics)};
}
