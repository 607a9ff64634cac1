#include "validate/diagnosis/timings.h"

#include "base/hostlist.h"
#include "base/names.h"
#include "base/units.h"
#include "validate/diagnosis/next_test.h"
#include "validate/diagnosis/slow_hosts.h"

enum {
    LEADERS = 3,
    MAX_CURVES = 8,
    MAX_SHORTFALLS = 8,
    MAX_RANKED_HOSTS = 8,
};

/* Runs of one shape are taken to have one cause if their slowness differs by less. */
#define LIKE_RATIO 1.3

static double busbw_of(const FcRow *row, FcCollective collective, int32_t ranks)
{
    return fc_busbw_bytes_per_s(collective, ranks, row->bytes, row->time_s);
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
    const FcCurve curve = {known->sweep, slow->peer};
    g_autoptr(GArray) suspects = fc_curves_suspects(&curve, 1, timings->ruled_out);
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
    fc_finding_set_cost(finding, busbw_of(largest_row(run), collective, fc_run_group_ranks(run)),
                        busbw_of(largest_row(slow->peer), collective, fc_run_group_ranks(run)), what);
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
            add_slow_host(timings, slow, i < MAX_RANKED_HOSTS, findings);
        for (int32_t j = 0; j < FC_LEN(slow->runs); j++)
            g_hash_table_add(explained, slow->runs->pdata[j]);
    }
    return explained;
}

typedef struct {
    FcCurve curve;
    FcSlowness slowness;
    bool is_done; /* a finding accounts for it */
} Timed;

static gint slowest_first(gconstpointer one, gconstpointer other)
{
    const double a = ((const Timed *)one)->slowness.ratio;
    const double b = ((const Timed *)other)->slowness.ratio;
    return FC_COMPARE(b, a);
}

static bool have_one_shape(const Timed *one, const Timed *other)
{
    const FcPlanner *a = one->curve.sweep->planner;
    const FcPlanner *b = other->curve.sweep->planner;
    return a->collective == b->collective && a->job->rank_count == b->job->rank_count &&
           a->job->node_count == b->job->node_count &&
           one->curve.sweep->run->ranks == other->curve.sweep->run->ranks &&
           one->curve.sweep->run->variables->len == other->curve.sweep->run->variables->len &&
           one->slowness.ratio <= LIKE_RATIO * other->slowness.ratio &&
           other->slowness.ratio <= LIKE_RATIO * one->slowness.ratio;
}

static bool may_share_hosts(const FcRun *one, const FcRun *other)
{
    for (int32_t i = 0; i < FC_LEN(one->host_names); i++)
        if (g_hash_table_contains(other->hosts, one->host_names->pdata[i]))
            return true;
    return one->host_names->len == 0 || other->host_names->len == 0;
}

/* The lead, and one run of each other shape on any of its hosts. Healthy ones count too, since they clear
 * suspects. */
static GPtrArray *choose_companions(GArray *all, Timed *lead)
{
    GPtrArray *chosen = g_ptr_array_new();
    g_ptr_array_add(chosen, lead);
    for (Timed *timed = FC_ITEMS(all, Timed);
         timed < FC_ITEMS(all, Timed) + all->len && chosen->len < MAX_CURVES; timed++) {
        bool is_new = !timed->is_done && may_share_hosts(timed->curve.sweep->run, lead->curve.sweep->run);
        for (int32_t i = 0; is_new && i < FC_LEN(chosen); i++)
            is_new = !have_one_shape(timed, chosen->pdata[i]);
        if (is_new)
            g_ptr_array_add(chosen, timed);
    }
    return chosen;
}

typedef struct {
    const FcSweep *sweep;
    char *what;
    char *symptom;
    char *hosts; /* NULL where the runs name none */
    double measured_bytes_per_s;
    double healthy_bytes_per_s;
    bool falls; /* with size, over a network */
} Shortfall;

static void shortfall_clear(Shortfall *shortfall)
{
    g_free(shortfall->what);
    g_free(shortfall->symptom);
    g_free(shortfall->hosts);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Shortfall, shortfall_clear)

static Shortfall shortfall_of(const Timed *timed)
{
    const FcSweep *sweep = timed->curve.sweep;
    const FcJob *job = sweep->planner->job;
    const FcRow *row = fc_sweep_row(sweep, timed->slowness.row);
    Shortfall shortfall = {sweep, describe(row, sweep->planner->collective, fc_sweep_job(sweep)->node_count),
                           .measured_bytes_per_s = busbw_of(row, sweep->planner->collective, job->rank_count)};
    shortfall.healthy_bytes_per_s =
        shortfall.measured_bytes_per_s * row->time_s / sweep->outcomes[timed->slowness.row].prediction.time_s;
    shortfall.falls = job->island_count > 1 && fc_sweep_falls(sweep, timed->slowness.row);
    shortfall.symptom =
        g_strdup_printf("%s:%d: %s gave %s GB/s, where a healthy cluster gives %s", sweep->run->origin.file,
                        row->line, shortfall.what, fc_format_gbs(shortfall.measured_bytes_per_s).text,
                        fc_format_gbs(shortfall.healthy_bytes_per_s).text);
    return shortfall;
}

/* Marks the runs that are slow as the lead is, and returns their hosts; or NULL. */
static char *take_alike(GArray *all, const Timed *lead)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    for (Timed *timed = FC_ITEMS(all, Timed); timed < FC_ITEMS(all, Timed) + all->len; timed++) {
        if (timed->is_done || !have_one_shape(timed, lead))
            continue;
        timed->is_done = true;
        const GPtrArray *names = timed->curve.sweep->run->host_names;
        for (int32_t i = 0; i < FC_LEN(names); i++)
            if (g_hash_table_add(seen, names->pdata[i]))
                g_ptr_array_add(hosts, names->pdata[i]);
    }
    g_ptr_array_sort(hosts, fc_names_order);
    return FC_LEN(hosts) >= fc_sweep_job(lead->curve.sweep)->node_count ? fc_hostlist_fold_array(hosts) : NULL;
}

/* Returns the suspect that a log or a setting shows too, or NULL. */
static const FcSuspect *confirm_shown(const Shortfall *shortfall, const GArray *suspects, GPtrArray *findings)
{
    for (const FcSuspect *suspect = FC_ITEMS(suspects, FcSuspect);
         suspect < FC_ITEMS(suspects, FcSuspect) + suspects->len; suspect++) {
        FcFinding *shown = fc_findings_find(findings, suspect->cause);
        if (shown && shown->certainty == FC_SHOWN && suspect->explained & 1) {
            g_string_append_printf(shown->evidence, "; that explains %s", shortfall->symptom);
            fc_finding_set_cost(shown, shortfall->measured_bytes_per_s, shortfall->healthy_bytes_per_s,
                                shortfall->what);
            return suspect;
        }
    }
    return NULL;
}

static char *place_of(const Shortfall *shortfall, bool is_local)
{
    const int32_t nodes = fc_sweep_job(shortfall->sweep)->node_count;
    if (!shortfall->hosts)
        return g_strdup(nodes == 1 ? "the node" : is_local ? "one node or more" : "every node");
    return g_strconcat(is_local && nodes > 1 ? "one or more of " : "", shortfall->hosts, NULL);
}

static void add_unexplained(const Shortfall *shortfall, GPtrArray *findings)
{
    FcFinding *finding = fc_findings_add(findings, "not-explained", place_of(shortfall, false),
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

/* A slow part caps the bandwidth. It falls with size where longer bursts overflow a queue or meet more errors.
 * Counters that show either take the times as their evidence. */
static void add_fall(const Shortfall *shortfall, GPtrArray *findings)
{
    const FcSweep *sweep = shortfall->sweep;
    const FcRow *peak = fc_sweep_row(sweep, fc_sweep_fastest_row(sweep));
    g_autofree char *fall = g_strdup_printf(
        "%s; %s gave %s, and a bandwidth that falls with size points to packet loss or congestion",
        shortfall->symptom, fc_format_bytes(peak->bytes).text,
        fc_format_gbs(busbw_of(peak, sweep->planner->collective, sweep->planner->job->rank_count)).text);
    FcFinding *finding = fc_findings_find(findings, "congestion");
    finding = finding && finding->certainty == FC_SHOWN ? finding : fc_findings_find(findings, "link-errors");
    if (finding) {
        g_string_append_printf(finding->evidence, "; that explains %s", fall);
    } else {
        finding = fc_findings_add(findings, "congestion", place_of(shortfall, true), "%s", fall);
        finding->certainty = FC_INFERRED;
        fc_finding_set(
            &finding->remedy, "%s",
            sweep->planner->job->cluster->net == FC_NET_ROCE
                ? "turn PFC and ECN on for the job's traffic class on every NIC and switch, check NCCL_IB_TC "
                  "and the MTU, and replace cables with errors"
                : "replace cables with errors, turn adaptive routing on, and move other traffic off the path");
        fc_finding_set(&finding->next_test, "read the ports' discard, pause and retransmission counters before "
                                            "and after a large call (`perfquery -x`, `ethtool -S`)");
    }
    fc_finding_set_cost(finding, shortfall->measured_bytes_per_s, shortfall->healthy_bytes_per_s,
                        shortfall->what);
}

static void add_leaders(const Shortfall *shortfall, const GArray *suspects, GPtrArray *findings)
{
    const FcSuspect *leaders = FC_ITEMS(suspects, FcSuspect);
    int32_t count = MIN(FC_LEN(suspects), LEADERS - shortfall->falls);
    while (count > 1 && leaders[count - 1].likelihood < leaders->likelihood / 200)
        count--;
    bool is_explained = false;
    for (int32_t i = 0; i < count; i++)
        is_explained |= leaders[i].explained & 1;
    if (shortfall->falls)
        add_fall(shortfall, findings);
    else if (!is_explained)
        add_unexplained(shortfall, findings);
    if (shortfall->falls && !is_explained)
        return;
    g_autofree char *test = fc_next_test(fc_sweep_job(shortfall->sweep), leaders, count);
    for (const FcSuspect *suspect = leaders; suspect < leaders + count; suspect++) {
        FcFinding *finding = fc_findings_add(findings, suspect->cause, place_of(shortfall, suspect->is_local),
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

static void explain(GArray *all, Timed *lead, uint32_t ruled_out, GPtrArray *findings)
{
    g_autoptr(GPtrArray) chosen = choose_companions(all, lead);
    FcCurve curves[MAX_CURVES];
    for (int32_t i = 0; i < FC_LEN(chosen); i++)
        curves[i] = ((const Timed *)chosen->pdata[i])->curve;
    g_autoptr(GArray) suspects = fc_curves_suspects(curves, FC_LEN(chosen), ruled_out);
    g_auto(Shortfall) shortfall = shortfall_of(lead);
    shortfall.hosts = take_alike(all, lead);
    const FcSuspect *cause = confirm_shown(&shortfall, suspects, findings);
    if (!cause) {
        add_leaders(&shortfall, suspects, findings);
        cause = suspects->len > 0 ? FC_ITEMS(suspects, FcSuspect) : NULL;
    }
    for (int32_t i = 1; cause && cause->explained & 1 && i < FC_LEN(chosen); i++)
        if (cause->explained & FC_BIT(i) && ((const Timed *)chosen->pdata[i])->slowness.ratio > 0)
            g_free(take_alike(all, chosen->pdata[i]));
}

/* What a run that is not slow may still need said. The commonest reason for a low figure is a small size. */
static void remark_on(const Timed *timed, bool tries_larger, FcWarnings *warnings)
{
    const FcSweep *sweep = timed->curve.sweep;
    const FcJob *job = sweep->planner->job;
    const int64_t bytes = fc_sweep_row(sweep, timed->slowness.row)->bytes;
    g_auto(Shortfall) shortfall = shortfall_of(timed);
    const double ratio = shortfall.healthy_bytes_per_s / shortfall.measured_bytes_per_s;
    const FcBenchmark large = {sweep->planner->collective, job->node_count, 0, 1, FC_PROBE_BYTES, NULL};
    double large_bytes_per_s = 0;
    if (ratio > fc_prediction_uncertainty(job, bytes).high)
        fc_warn(warnings,
                "%s; nine in ten give more, so a mild fault may be there: compare other hosts in the same run",
                shortfall.symptom);
    else if (ratio * LIKE_RATIO * fc_slowest_healthy_ratio(job, bytes) < 1)
        fc_warn(warnings, "%s; so the cluster is better than described, which may hide a fault",
                shortfall.symptom);
    if (tries_larger && !sweep->split && bytes < large.bytes &&
        fc_benchmark_busbw(&large, job, "", true, &large_bytes_per_s, NULL) &&
        shortfall.healthy_bytes_per_s < 0.8 * large_bytes_per_s)
        fc_warn(warnings, "%s; that size is too small to fill the links, and %s should give %s",
                shortfall.symptom, fc_format_bytes(large.bytes).text, fc_format_gbs(large_bytes_per_s).text);
}

static void add_wrong_results(const GPtrArray *runs, GPtrArray *findings)
{
    for (int32_t i = 0; i < FC_LEN(runs); i++) {
        const FcRun *run = runs->pdata[i];
        if (!run->has_wrong_results)
            continue;
        FcFinding *finding = fc_findings_add(
            findings, "wrong-results",
            run->host_names->len ? fc_hostlist_fold_array(run->host_names) : g_strdup("the run's nodes"),
            "%s:%d: the run's check found wrong elements", run->origin.file, run->origin.line);
        finding->stops_the_job = true;
        fc_finding_set(&finding->cost, "100%%: no result can be trusted");
        fc_finding_set(&finding->remedy, "look for ECC errors and Xid messages, and leave NCCL_PROTO unset, "
                                         "since LL128 corrupts data where it is not supported");
        fc_finding_set(&finding->next_test, "run it on each node alone, then on pairs");
    }
}

void fc_timings_judge(const FcTimings *timings, GPtrArray *findings, FcWarnings *warnings)
{
    add_wrong_results(timings->runs, findings);
    g_autoptr(GHashTable) explained = add_slow_hosts(timings, findings);
    g_autoptr(GArray) all = FC_ARRAY_OF(Timed);
    for (int32_t i = 0; i < FC_LEN(timings->curves); i++) {
        const FcCurve *curve = &FC_ITEMS(timings->curves, FcCurve)[i];
        const Timed timed = {*curve, fc_sweep_slowness(curve->sweep), false};
        if (curve->sweep->planner->job->rank_count > 1 && !g_hash_table_contains(explained, curve->sweep->run))
            g_array_append_val(all, timed);
    }
    g_array_sort(all, slowest_first);
    int32_t shortfalls = 0;
    int32_t others = 0;
    for (Timed *timed = FC_ITEMS(all, Timed); timed < FC_ITEMS(all, Timed) + all->len; timed++) {
        if (timed->slowness.ratio == 0)
            remark_on(timed, others++ < MAX_CURVES, warnings);
        else if (!timed->is_done && shortfalls++ < MAX_SHORTFALLS)
            explain(all, timed, timings->ruled_out, findings);
    }
    if (shortfalls > MAX_SHORTFALLS)
        fc_warn(warnings, "%d more slow runs were not looked into; give them apart",
                shortfalls - MAX_SHORTFALLS);
}
