#include "validate/diagnosis/timings.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/units.h"
#include "validate/diagnosis/next_test.h"
#include "validate/diagnosis/slow_hosts.h"

enum {
    LEADERS = 3,
    MOST_CURVES = 8,
    MOST_RANKED_HOSTS = 8,
};

/* A fault's own prediction is less sure than a healthy one, by about this much. */
#define FAULT_SLACK 1.3

static double busbw_of(const FcRow *row, FcCollective collective, int32_t ranks)
{
    return (double)row->bytes / row->time_s * fc_collective_bus_factor(collective, ranks);
}

static const FcRow *largest_row(const FcRun *run)
{
    return &FC_ITEMS(run->rows, FcRow)[fc_run_largest_row(run)];
}

static char *describe(const FcRow *row, FcCollective collective, int32_t nodes)
{
    return g_strdup_printf("%s of %s on %d node%s", fc_collective_names[collective],
                           fc_format_bytes(row->bytes).text, nodes, nodes == 1 ? "" : "s");
}

static const FcCurve *curve_of(const FcTimings *timings, const FcRun *run)
{
    for (int32_t i = 0; i < FC_LEN(timings->curves); i++)
        if (FC_ITEMS(timings->curves, FcCurve)[i].sweep->run == run)
            return &FC_ITEMS(timings->curves, FcCurve)[i];
    return NULL;
}

/* The model says which fault of one node would slow a run by that much. */
static void name_cause(FcFinding *finding, const FcTimings *timings, const FcSlowHost *slow)
{
    const FcCurve *known = curve_of(timings, slow->runs->pdata[0]);
    if (!known)
        return;
    const FcCurve curve = {known->sweep, known->limits, slow->peer, true};
    g_autoptr(GArray) suspects = fc_curves_suspects(&curve, 1, 1, timings->ruled_out);
    const FcSuspect *first = FC_ITEMS(suspects, FcSuspect);
    if (suspects->len == 0)
        return;
    finding->cause = first->cause;
    finding->likelihood = first->likelihood;
    fc_finding_set(&finding->remedy, "%s", first->remedy);
    for (int32_t i = 1; i < MIN(FC_LEN(suspects), LEADERS) && first[i].likelihood > first->likelihood / 10; i++)
        g_string_append_printf(finding->evidence, "; %s would fit too", first[i].cause);
    if (!finding->next_test)
        fc_finding_set(&finding->next_test, "on that host, %s", first->check);
}

static void add_slow_host(const FcTimings *timings, const FcSlowHost *slow, bool is_ranked, GPtrArray *findings)
{
    const FcRun *run = slow->runs->pdata[0];
    guint index = 0;
    g_ptr_array_find((GPtrArray *)timings->runs, run, &index);
    const FcCollective collective = timings->collectives[index];
    const char *cause = slow->is_path ? "link-slow" : run->nodes > 1 ? "nic-slow" : "gpu-slow";
    FcFinding *finding = fc_findings_add(
        findings, cause, fc_hostlist_fold_array(slow->hosts),
        "%s:%d: this run takes %.1f times as long as the same on other hosts; ", run->origin.file,
        run->origin.line, fc_run_algbw_bytes_per_s(slow->peer) / fc_run_algbw_bytes_per_s(run));
    finding->certainty = FC_INFERRED;
    if (slow->is_path)
        g_string_append(finding->evidence,
                        "each of these hosts is fast in another run, so the path between them is at fault");
    else
        g_string_append_printf(finding->evidence, "%s in %d slow run%s, and in none of the %d fast",
                               slow->hosts->len > 1 ? "these hosts are" : "the host is", FC_LEN(slow->runs),
                               slow->runs->len == 1 ? "" : "s", slow->fast_runs);
    g_autofree char *what = describe(largest_row(run), collective, run->nodes);
    fc_finding_set_cost(finding, busbw_of(largest_row(run), collective, run->ranks),
                        busbw_of(largest_row(slow->peer), collective, run->ranks), what);
    if (slow->is_path)
        fc_finding_set(
            &finding->next_test,
            "repeat the run, since another job may have shared the path; then trace it with ibtracert");
    else if (slow->hosts->len > 1)
        fc_finding_set(&finding->next_test,
                       "one of them is enough to slow it: run each with %s, which is sound", slow->sound_host);
    if (is_ranked && !slow->is_path)
        name_cause(finding, timings, slow);
}

/* Returns the set of runs that slow hosts account for. */
static GHashTable *add_slow_hosts(const FcTimings *timings, GPtrArray *findings)
{
    g_autoptr(GPtrArray) found = fc_find_slow_hosts(timings->runs, timings->collectives);
    g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTable *explained = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < FC_LEN(found); i++) {
        const FcSlowHost *slow = found->pdata[i];
        if (g_hash_table_add(named, fc_hostlist_fold_array(slow->hosts)))
            add_slow_host(timings, slow, i < MOST_RANKED_HOSTS, findings);
        for (int32_t j = 0; j < FC_LEN(slow->runs); j++)
            g_hash_table_add(explained, slow->runs->pdata[j]);
    }
    return explained;
}

static gint slowest_first(gconstpointer one, gconstpointer other)
{
    const double a = fc_sweep_slowness(((const FcCurve *)one)->sweep).ratio;
    const double b = fc_sweep_slowness(((const FcCurve *)other)->sweep).ratio;
    return (a < b) - (a > b);
}

/* One curve of each shape, the slowest first. Healthy ones count too, since they clear suspects. */
static GArray *choose_curves(const FcTimings *timings, GHashTable *explained, int32_t *hosts)
{
    g_autoptr(GArray) all = g_array_copy((GArray *)timings->curves);
    g_array_sort(all, slowest_first);
    g_autoptr(GHashTable) shapes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *chosen = FC_ARRAY_OF(FcCurve);
    for (FcCurve *curve = FC_ITEMS(all, FcCurve); curve < FC_ITEMS(all, FcCurve) + all->len; curve++) {
        const FcRun *run = curve->sweep->run;
        const FcPlanner *planner = curve->sweep->planner;
        for (int32_t i = 0; i < FC_LEN(run->host_names); i++)
            g_hash_table_add(names, run->host_names->pdata[i]);
        *hosts = MAX(MAX(*hosts, planner->job->node_count), (int32_t)g_hash_table_size(names));
        curve->is_slow = fc_sweep_slowness(curve->sweep).ratio > 0;
        if (planner->job->rank_count > 1 && !g_hash_table_contains(explained, run) &&
            chosen->len < MOST_CURVES &&
            g_hash_table_add(shapes,
                             g_strdup_printf("%d %d %d %d %d", planner->collective, planner->job->rank_count,
                                             planner->job->node_count, FC_LEN(run->variables), curve->is_slow)))
            g_array_append_val(chosen, *curve);
    }
    return chosen;
}

typedef struct {
    const FcSweep *sweep;
    char *what;
    char *symptom;
    double measured_bytes_per_s;
    double healthy_bytes_per_s;
    double most_misfit;
} Shortfall;

static Shortfall shortfall_of(const FcSweep *sweep)
{
    const FcJob *job = sweep->planner->job;
    const int32_t shown = fc_sweep_slowness(sweep).row;
    const FcRow *row = fc_sweep_row(sweep, shown);
    Shortfall shortfall = {sweep, describe(row, sweep->planner->collective, job->node_count),
                           .measured_bytes_per_s = busbw_of(row, sweep->planner->collective, job->rank_count),
                           .most_misfit = FAULT_SLACK * fc_slowest_healthy_ratio(job, row->bytes)};
    shortfall.healthy_bytes_per_s =
        shortfall.measured_bytes_per_s * row->time_s / sweep->outcomes[shown].prediction.time_s;
    shortfall.symptom =
        g_strdup_printf("%s:%d: %s gave %s GB/s, where a healthy cluster gives %s", sweep->run->origin.file,
                        row->line, shortfall.what, fc_format_gbs(shortfall.measured_bytes_per_s).text,
                        fc_format_gbs(shortfall.healthy_bytes_per_s).text);
    return shortfall;
}

static bool fits(const Shortfall *shortfall, const FcSuspect *suspect)
{
    return fabs(log(suspect->misfit)) <= log(shortfall->most_misfit);
}

static bool confirm_shown(const Shortfall *shortfall, const GArray *suspects, GPtrArray *findings)
{
    for (const FcSuspect *suspect = FC_ITEMS(suspects, FcSuspect);
         suspect < FC_ITEMS(suspects, FcSuspect) + suspects->len; suspect++) {
        FcFinding *shown = fc_findings_find(findings, suspect->cause);
        if (shown && shown->certainty == FC_SHOWN && fits(shortfall, suspect)) {
            g_string_append_printf(shown->evidence, "; that explains %s", shortfall->symptom);
            fc_finding_set_cost(shown, shortfall->measured_bytes_per_s, shortfall->healthy_bytes_per_s,
                                shortfall->what);
            return true;
        }
    }
    return false;
}

static char *place_of(const FcSweep *sweep, bool is_local)
{
    const FcJob *job = sweep->planner->job;
    if (FC_LEN(sweep->run->host_names) != job->node_count)
        return g_strdup(job->node_count == 1 ? "the node" : is_local ? "one node or more" : "every node");
    g_autofree char *hosts = fc_hostlist_fold_array(sweep->run->host_names);
    return g_strconcat(is_local && job->node_count > 1 ? "one or more of " : "", hosts, NULL);
}

static void add_unexplained(const Shortfall *shortfall, GPtrArray *findings)
{
    FcFinding *finding = fc_findings_add(findings, "not-explained", place_of(shortfall->sweep, false),
                                         "%s; no single fault gives these times", shortfall->symptom);
    finding->certainty = FC_INFERRED;
    fc_finding_set_cost(finding, shortfall->measured_bytes_per_s, shortfall->healthy_bytes_per_s,
                        shortfall->what);
    fc_finding_set(&finding->remedy,
                   "check that the cluster is described as it was built, and that no other job shared it");
    fc_finding_set(
        &finding->next_test,
        "run the tests of `fabricast sim --acceptance` with NCCL_DEBUG=INFO, and give diagnose their output");
}

static void add_leaders(const Shortfall *shortfall, const GArray *suspects, GPtrArray *findings)
{
    const FcSuspect *leaders = FC_ITEMS(suspects, FcSuspect);
    int32_t count = MIN(FC_LEN(suspects), LEADERS);
    bool is_explained = false;
    for (int32_t i = 0; i < count; i++)
        is_explained |= fits(shortfall, &leaders[i]);
    if (!is_explained)
        add_unexplained(shortfall, findings);
    while (count > 1 && leaders[count - 1].likelihood < leaders->likelihood / 200)
        count--;
    g_autofree char *test = fc_next_test(shortfall->sweep->planner->job, leaders, count);
    for (const FcSuspect *suspect = leaders; suspect < leaders + count; suspect++) {
        FcFinding *finding =
            fc_findings_add(findings, suspect->cause, place_of(shortfall->sweep, suspect->is_local),
                            "%s, and one with this fault %s", shortfall->symptom,
                            fc_format_gbs(suspect->busbw_bytes_per_s).text);
        finding->certainty = FC_INFERRED;
        finding->likelihood = is_explained ? suspect->likelihood : 0;
        finding->change = g_strdup(suspect->change);
        fc_finding_set(&finding->remedy, "%s", suspect->remedy);
        fc_finding_set_cost(finding, suspect->busbw_bytes_per_s, shortfall->healthy_bytes_per_s,
                            shortfall->what);
        fc_finding_set(&finding->next_test, "%s%s%s", test ? test : "", test ? "; or " : "", suspect->check);
    }
}

/* The commonest reason for a low figure is no fault at all. */
static void warn_of_misreading(const FcSweep *sweep, FcWarnings *warnings)
{
    const FcJob *job = sweep->planner->job;
    Shortfall shortfall = shortfall_of(sweep);
    const FcBenchmark large = {sweep->planner->collective, job->node_count, 0, FC_PROBE_BYTES, NULL};
    double large_bytes_per_s = 0;
    if (shortfall.measured_bytes_per_s > shortfall.most_misfit * shortfall.healthy_bytes_per_s)
        fc_warn(warnings, "%s; so the cluster is better than described, which may hide a fault",
                shortfall.symptom);
    else if (fc_benchmark_busbw(&large, job, "", true, &large_bytes_per_s, NULL) &&
             shortfall.healthy_bytes_per_s < 0.8 * large_bytes_per_s)
        fc_warn(warnings, "%s; that size is too small to fill the links, and %s should give %s",
                shortfall.symptom, fc_format_bytes(large.bytes).text, fc_format_gbs(large_bytes_per_s).text);
    g_free(shortfall.what);
    g_free(shortfall.symptom);
}

void fc_timings_judge(const FcTimings *timings, GPtrArray *findings, FcWarnings *warnings)
{
    g_autoptr(GHashTable) explained = add_slow_hosts(timings, findings);
    int32_t hosts = 1;
    g_autoptr(GArray) chosen = choose_curves(timings, explained, &hosts);
    const FcCurve *curves = FC_ITEMS(chosen, FcCurve);
    for (int32_t i = 0; i < FC_LEN(chosen); i++)
        if (!curves[i].is_slow)
            warn_of_misreading(curves[i].sweep, warnings);
    if (chosen->len == 0 || !curves->is_slow)
        return;
    g_autoptr(GArray) suspects = fc_curves_suspects(curves, FC_LEN(chosen), hosts, timings->ruled_out);
    Shortfall shortfall = shortfall_of(curves->sweep);
    if (!confirm_shown(&shortfall, suspects, findings))
        add_leaders(&shortfall, suspects, findings);
    g_free(shortfall.what);
    g_free(shortfall.symptom);
}
