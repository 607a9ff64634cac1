#include "validate/diagnosis/next_test.h"

#include <math.h>

#include "base/progress.h"
#include "base/units.h"

/* Two results must be this far apart to be told from each other on a real cluster. */
#define MIN_RATIO 1.3

typedef struct {
    const FcJob *job;
    const FcSuspect *suspects;
    int32_t count;
    const FcBenchmark *menu;
    double *rates; /* [benchmark][suspect]; 0 where it cannot run */
} Forecast;

static void predict(int32_t index, void *context)
{
    const Forecast *forecast = context;
    const FcBenchmark *benchmark = &forecast->menu[index / forecast->count];
    const int32_t gpus = benchmark->gpus_per_node ? benchmark->gpus_per_node
                                                  : forecast->job->rank_count / forecast->job->node_count;
    if (benchmark->nodes <= forecast->job->node_count && benchmark->nodes * gpus > 1)
        fc_benchmark_busbw(benchmark, forecast->job, forecast->suspects[index % forecast->count].change, true,
                           &forecast->rates[index], NULL);
}

/* Each pair that it tells apart counts by how likely the two are, and a little by how far apart. */
static double power_of(const double *rates, const FcSuspect *suspects, int32_t count)
{
    double power = 0;
    for (int32_t i = 0; i < count; i++)
        for (int32_t j = 0; j < i; j++) {
            if (rates[i] <= 0 || rates[j] <= 0)
                return 0;
            const double distance = fabs(log(rates[i] / rates[j]));
            if (distance >= log(MIN_RATIO))
                power += sqrt(suspects[i].likelihood * suspects[j].likelihood) * (1 + MIN(distance, 1) / 4);
        }
    return power;
}

char *fc_next_test(const FcJob *job, const FcSuspect *suspects, int32_t count)
{
    const int64_t bytes = FC_PROBE_BYTES;
    const int32_t all = job->node_count;
    /* The cheapest first. */
    const FcBenchmark menu[] = {
        {FC_ALLREDUCE, 1, 0, 1, bytes, NULL},
        {FC_ALLREDUCE, 1, 0, 1, bytes, "NCCL_P2P_LEVEL=LOC"},
        {FC_SENDRECV, 2, 1, 1, bytes, NULL},
        {FC_SENDRECV, 2, 1, 1, bytes, "NCCL_NET_GDR_LEVEL=LOC"},
        {FC_SENDRECV, 2, 1, 1, FC_KIB * FC_KIB, NULL},
        {FC_ALLREDUCE, 2, 0, 1, bytes, NULL},
        {FC_ALLREDUCE, all, 0, 1, bytes, "NCCL_ALGO=Ring"},
        {FC_ALLREDUCE, all, 0, 1, bytes, "NCCL_NET_GDR_LEVEL=LOC"},
        {FC_ALLTOALL, all, 0, 1, bytes, NULL},
    };
    g_autofree double *rates = FC_NEW(double, FC_COUNT(menu) * count);
    Forecast forecast = {job, suspects, count, menu, rates};
    fc_metered_for("choosing the next test", count > 1 ? FC_COUNT(menu) * count : 0, 0, predict, &forecast);
    const FcBenchmark *best = NULL;
    const double *best_rates = NULL;
    double max = 0;
    for (int32_t i = 0; i < FC_COUNT(menu); i++) {
        const double power = power_of(rates + (ptrdiff_t)i * count, suspects, count);
        if (power > max * 1.05) {
            max = power;
            best = &menu[i];
            best_rates = rates + (ptrdiff_t)i * count;
        }
    }
    if (!best)
        return NULL;
    g_autofree char *command = fc_benchmark_command(best, job);
    GString *text = g_string_new(NULL);
    bool is_local = false;
    g_string_printf(text, "`%s` gives", command);
    for (int32_t i = 0; i < count; i++) {
        g_string_append_printf(text, "%s %s%s with %s",
                               i == 0          ? ""
                               : i + 1 < count ? ","
                                               : " and",
                               fc_format_gbs(best_rates[i]).text, i == 0 ? " GB/s" : "", suspects[i].cause);
        is_local |= suspects[i].is_local;
    }
    if (is_local && best->nodes < all)
        g_string_append(text, "; run it over all the nodes in turn, and take the slowest");
    return g_string_free(text, FALSE);
}
