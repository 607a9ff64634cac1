#include "validate/diagnosis/log_findings.h"

#include "base/commonest.h"
#include "base/hostlist.h"
#include "base/names.h"

typedef struct {
    const FcSetupLog *log;
    const FcYardstick *yardstick;
    GPtrArray *findings;
    int32_t usual_nics; /* that a host uses */
    int32_t usual_listed_nics;
    GHashTable *clique_hosts; /* "uuid clique" to its count of hosts */
    GHashTable *main_cliques; /* a UUID to a host of its largest clique */
} Judge;

typedef bool (*Symptom)(const Judge *judge, const FcLogHost *host);

typedef struct {
    const FcLogHost *first; /* NULL if no host has the symptom */
    char *where;
    bool is_everywhere;
} Afflicted;

static Afflicted find_afflicted(const Judge *judge, Symptom has_symptom)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    Afflicted afflicted = {.is_everywhere = true};
    for (int32_t i = 0; i < FC_LEN(judge->log->hosts); i++) {
        const FcLogHost *host = judge->log->hosts->pdata[i];
        const bool is_afflicted = has_symptom(judge, host);
        afflicted.is_everywhere &= is_afflicted || !*host->name;
        if (is_afflicted && (!afflicted.first || !*afflicted.first->name))
            afflicted.first = host;
        if (is_afflicted && *host->name)
            g_ptr_array_add(names, host->name);
    }
    g_ptr_array_sort(names, fc_names_order);
    if (afflicted.first)
        afflicted.where = names->len > 0 ? fc_hostlist_fold_array(names) : g_strdup("a host not named");
    return afflicted;
}

/* As a fault of all nodes, or of the job's last. */
static void price_fault(const Judge *judge, FcFinding *finding, bool is_everywhere)
{
    const FcJob *job = judge->yardstick->job;
    g_autofree char *change = is_everywhere ? g_strdup_printf("--fault %s", finding->cause)
                                            : g_strdup_printf("--fault %s:node=%d", finding->cause,
                                                              job->ranks[job->rank_count - 1].node);
    fc_finding_price(finding, judge->yardstick, change, NULL);
}

static int32_t count_bits(uint64_t bits)
{
    return __builtin_popcountll(bits);
}

static bool uses_sockets(G_GNUC_UNUSED const Judge *judge, const FcLogHost *host)
{
    return host->sockets.count > 0 || (host->socket_network.count > 0 && host->spans_nodes.count > 0);
}

static void find_sockets(const Judge *judge)
{
    if (judge->yardstick->job->cluster->net == FC_NET_TCP)
        return;
    const Afflicted hosts = find_afflicted(judge, uses_sockets);
    if (!hosts.first)
        return;
    const FcLogHost *host = hosts.first;
    const FcOrigin at = host->sockets.count ? host->sockets.origin : host->socket_network.origin;
    FcFinding *finding =
        fc_findings_add(judge->findings, "tcp-fallback", hosts.where,
                        "%s:%d: %s, so nodes talk over sockets and not RDMA", at.file, at.line,
                        host->sockets.count ? "connections go \"via NET/Socket\""
                                            : "\"Using network Socket\" in a job of several nodes");
    if (host->no_rdma_device.count > 0)
        g_string_append_printf(finding->evidence, "; NCCL found no RDMA device (line %d)",
                               host->no_rdma_device.origin.line);
    price_fault(judge, finding, hosts.is_everywhere);
}

/* Small side connections may be staged by choice. */
static bool is_staged(G_GNUC_UNUSED const Judge *judge, const FcLogHost *host)
{
    return host->staged_receives.count > 0 && 3 * host->staged_receives.count >= host->direct_receives.count;
}

static void find_staging(const Judge *judge)
{
    const Afflicted hosts = find_afflicted(judge, is_staged);
    if (!hosts.first)
        return;
    const FcSighting *staged = &hosts.first->staged_receives;
    price_fault(judge,
                fc_findings_add(judge->findings, "gdr-off", hosts.where,
                                "%s:%d: %" PRId64 " of that host's %" PRId64
                                " receiving connections lack GDRDMA, so their data is staged in host memory",
                                staged->origin.file, staged->origin.line, staged->count,
                                staged->count + hosts.first->direct_receives.count),
                hosts.is_everywhere);
}

static bool shuns_nvlink(const Judge *judge, const FcLogHost *host)
{
    const FcJob *job = judge->yardstick->job;
    const FcNodeType *type = fc_job_type(job, 0);
    const bool has_nvlink =
        !judge->yardstick->is_assumed && fc_type_between(type, 0, type->gpu_count - 1)->type == FC_PATH_NVL;
    return host->shared_memory.count > 0 && (has_nvlink || host->nvls_offered.count > 0);
}

static void find_shared_memory(const Judge *judge)
{
    const Afflicted hosts = find_afflicted(judge, shuns_nvlink);
    if (!hosts.first)
        return;
    const FcOrigin at = hosts.first->shared_memory.origin;
    price_fault(judge,
                fc_findings_add(judge->findings, "nvlink-off", hosts.where,
                                "%s:%d: GPUs that have NVLink connect \"via SHM\", through host memory",
                                at.file, at.line),
                hosts.is_everywhere);
}

/* NCCL sets NVLS up only for more than two GPUs of a node. */
static bool shuns_nvls(const Judge *judge, const FcLogHost *host)
{
    const FcGpu *gpu = fc_job_gpu(judge->yardstick->job, 0);
    const bool is_due = !judge->yardstick->is_assumed && judge->yardstick->job->cluster->allows_nvls &&
                        gpu->switch_links > 0 && gpu->model->nvls_efficiency > 0;
    return *host->name && host->nvls_used.count == 0 && judge->log->max_local_ranks > 2 &&
           ((host->nvls_offered.count > 0 && host->channel_lists.count > 0) ||
            (host->nvls_refused.count > 0 && is_due));
}

static void find_idle_nvls(const Judge *judge)
{
    const Afflicted hosts = find_afflicted(judge, shuns_nvls);
    if (!hosts.first)
        return;
    const bool is_refused = hosts.first->nvls_refused.count > 0;
    const FcOrigin at = is_refused ? hosts.first->nvls_refused.origin : hosts.first->channel_lists.origin;
    price_fault(judge,
                fc_findings_add(judge->findings, "nvls-off", hosts.where, "%s:%d: %s", at.file, at.line,
                                is_refused ? "\"NVLS multicast support is not available\", on a GPU that has it"
                                           : "the GPUs support NVLS, yet no communicator has NVLS channels"),
                hosts.is_everywhere);
}

static int32_t clique_hosts(const Judge *judge, const FcLogHost *host)
{
    g_autofree char *key = g_strdup_printf("%s %" PRId64, host->uuid, host->clique);
    return GPOINTER_TO_INT(g_hash_table_lookup(judge->clique_hosts, key));
}

static void count_cliques(Judge *judge)
{
    for (int32_t i = 0; i < FC_LEN(judge->log->hosts); i++) {
        FcLogHost *host = judge->log->hosts->pdata[i];
        if (!*host->name || !*host->uuid || !host->is_fabric_ready)
            continue;
        const int32_t count = clique_hosts(judge, host) + 1;
        g_hash_table_insert(judge->clique_hosts, g_strdup_printf("%s %" PRId64, host->uuid, host->clique),
                            GINT_TO_POINTER(count));
        const FcLogHost *largest = g_hash_table_lookup(judge->main_cliques, host->uuid);
        if (!largest || count > clique_hosts(judge, largest))
            g_hash_table_insert(judge->main_cliques, host->uuid, host);
    }
}

/* Racks differ in their UUIDs, as they should. */
static bool is_outside_clique(const Judge *judge, const FcLogHost *host)
{
    const FcLogHost *largest = g_hash_table_lookup(judge->main_cliques, host->uuid);
    return *host->name && host->fabric.file && g_hash_table_size(judge->main_cliques) > 0 &&
           (!largest || !host->is_fabric_ready || largest->clique != host->clique);
}

static bool shuns_mnnvl(const Judge *judge, const FcLogHost *host)
{
    return host->mnnvl_used.count == 0 && host->spans_nodes.count > 0 && clique_hosts(judge, host) > 1;
}

static void find_fabric_trouble(const Judge *judge)
{
    const Afflicted apart = find_afflicted(judge, is_outside_clique);
    if (apart.first) {
        const FcLogHost *host = apart.first;
        const FcLogHost *largest = g_hash_table_lookup(judge->main_cliques, host->uuid);
        FcFinding *finding = fc_findings_add(judge->findings, "clique-split", apart.where,
                                             "%s:%d: ", host->fabric.file, host->fabric.line);
        if (largest && host->is_fabric_ready)
            g_string_append_printf(finding->evidence,
                                   "%s is in clique %" PRId64 ", and %s of the same NVLink fabric in %" PRId64,
                                   host->name, host->clique, largest->name, largest->clique);
        else
            g_string_append_printf(finding->evidence, "%s has not joined an NVLink fabric, as other hosts have",
                                   host->name);
        price_fault(judge, finding, false);
        return;
    }
    const Afflicted idle = find_afflicted(judge, shuns_mnnvl);
    if (!idle.first)
        return;
    const FcOrigin at = idle.first->spans_nodes.origin;
    FcFinding *finding =
        fc_findings_add(judge->findings, "mnnvl-off", idle.where,
                        "%s:%d: \"MNNVL 0\", though %d hosts share an NVLink fabric and a clique", at.file,
                        at.line, clique_hosts(judge, idle.first));
    fc_finding_set(&finding->remedy, "run nvidia-imex on every node, give the job an IMEX channel, and leave "
                                     "NCCL_MNNVL_ENABLE and NCCL_CUMEM_ENABLE unset");
    fc_finding_price(finding, judge->yardstick, "--env NCCL_MNNVL_ENABLE=0", "NCCL_MNNVL_ENABLE");
}

/* A GPU uses one NIC at the least, and storage NICs are listed too. */
static int32_t due_nics(const Judge *judge, const FcLogHost *host)
{
    const int32_t described =
        judge->yardstick->is_assumed ? 0 : fc_job_type(judge->yardstick->job, 0)->nic_count;
    const int32_t used = count_bits(host->used_nics);
    const int32_t gpus = count_bits(host->devices);
    if (host->listed_nics > 0 && host->listed_nics < described)
        return MIN(gpus, described);
    if (host->listed_nics > 0 && host->listed_nics < judge->usual_listed_nics)
        return MIN(gpus, judge->usual_nics);
    const int32_t offered = MIN(gpus, described ? MIN(described, host->listed_nics) : host->listed_nics);
    return 2 * used <= offered ? offered : used;
}

static bool leaves_nics_idle(const Judge *judge, const FcLogHost *host)
{
    return *host->name && host->used_nics && count_bits(host->used_nics) < due_nics(judge, host);
}

static void find_idle_nics(const Judge *judge)
{
    const Afflicted hosts = find_afflicted(judge, leaves_nics_idle);
    if (!hosts.first)
        return;
    const FcLogHost *host = hosts.first;
    const int32_t used = count_bits(host->used_nics);
    const int32_t due = due_nics(judge, host);
    const bool is_missing = host->listed_nics < MAX(due, judge->usual_listed_nics);
    FcFinding *finding = fc_findings_add(judge->findings, is_missing ? "nic-down" : "nics-unused", hosts.where,
                                         "%s:%d: %s lists %d NICs, and its %d GPUs use %d where %d are due",
                                         host->listing.file, host->listing.line, host->name, host->listed_nics,
                                         count_bits(host->devices), used, due);
    if (!is_missing)
        fc_finding_set(&finding->remedy,
                       "check with `nvidia-smi topo -m` that each GPU has a NIC beside it; in a virtual "
                       "machine give NCCL the layout with NCCL_TOPO_FILE; name compute NICs in NCCL_IB_HCA");
    const FcJob *job = judge->yardstick->job;
    const int32_t nics = fc_job_type(job, 0)->nic_count;
    g_autofree char *change = fc_change_to_fewer_nics(nics, MAX(1, nics * used / due),
                                                      hosts.is_everywhere ? FC_NONE : job->ranks[0].node);
    if (*change)
        fc_finding_price(finding, judge->yardstick, change, NULL);
}

static char *list_missing(const FcLogStart *start)
{
    GString *text =
        g_string_new(start->size - (int32_t)g_hash_table_size(start->started) > 1 ? "ranks " : "rank ");
    const gsize bare = text->len;
    for (int32_t rank = 0, first = 0; rank <= start->size; rank++) {
        if (rank < start->size && !g_hash_table_contains(start->started, GINT_TO_POINTER(rank)))
            continue;
        if (rank > first)
            g_string_append_printf(text, "%s%d", text->len > bare ? "," : "", first);
        if (rank > first + 1)
            g_string_append_printf(text, "-%d", rank - 1);
        first = rank + 1;
    }
    return g_string_free(text, FALSE);
}

static void find_missing_ranks(const Judge *judge)
{
    const FcSetupLog *log = judge->log;
    FcFinding *finding = NULL;
    for (int32_t i = 0; !finding && i < FC_LEN(log->starts); i++) {
        const FcLogStart *start = log->starts->pdata[i];
        if (!start->is_complete && (int32_t)g_hash_table_size(start->started) < start->size)
            finding = fc_findings_add(
                judge->findings, "rank-missing", list_missing(start),
                "%s:%d: %u of a communicator's %d ranks logged \"Init START\" in these files, and none "
                "completed it",
                start->origin.file, start->origin.line, g_hash_table_size(start->started), start->size);
    }
    if (!finding && log->store_timeouts.count > 0)
        finding = fc_findings_add(judge->findings, "rank-missing", g_strdup("the rendezvous"),
                                  "%s:%d: only %d of %d clients joined", log->store_timeouts.origin.file,
                                  log->store_timeouts.origin.line, log->joined_clients, log->awaited_clients);
    if (!finding)
        return;
    finding->stops_the_job = true;
    fc_finding_set(&finding->cost, "100%%: the job never starts");
    fc_finding_set(&finding->remedy,
                   "read the missing rank's own output for a crash; check the launcher's count of tasks, and "
                   "that NCCL_SOCKET_IFNAME names an interface on which all hosts reach each other");
}

static void find_failure(const Judge *judge)
{
    const FcSighting *failures = &judge->log->failures;
    if (failures->count == 0)
        return;
    FcFinding *finding = fc_findings_add(judge->findings, "run-failed",
                                         g_strdup_printf("%s:%d", failures->origin.file, failures->origin.line),
                                         "%s", judge->log->failure);
    finding->stops_the_job = true;
    fc_finding_set(&finding->cost, "100%%: the run did not finish");
    fc_finding_set(&finding->remedy,
                   "run it again with NCCL_DEBUG=WARN, and start from the first rank that warns");
}

static int32_t commonest_count(const FcSetupLog *log, bool is_of_listed)
{
    g_autoptr(GArray) counts = FC_ARRAY_OF(double);
    for (int32_t i = 0; i < FC_LEN(log->hosts); i++) {
        const FcLogHost *host = log->hosts->pdata[i];
        if (*host->name && host->used_nics)
            fc_add_number(counts, is_of_listed ? host->listed_nics : count_bits(host->used_nics));
    }
    return (int32_t)fc_commonest(counts);
}

static uint32_t rule_out(const FcSetupLog *log, const GPtrArray *findings)
{
    uint32_t kinds = 0;
    for (int32_t i = 0; i < FC_LEN(log->hosts); i++) {
        const FcLogHost *host = log->hosts->pdata[i];
        kinds |= host->used_nics ? FC_BIT(FC_FAULT_TCP_FALLBACK) : 0;
        kinds |= host->direct_receives.count > 0 ? FC_BIT(FC_FAULT_GDR_OFF) : 0;
        kinds |= host->nvls_used.count > 0 ? FC_BIT(FC_FAULT_NVLS_OFF) : 0;
    }
    for (int32_t kind = 0; fc_fault_names[kind]; kind++)
        kinds &= fc_findings_find(findings, fc_fault_names[kind]) ? ~FC_BIT(kind) : UINT32_MAX;
    return kinds;
}

uint32_t fc_setup_log_judge(const FcSetupLog *log, const FcYardstick *yardstick, GPtrArray *findings)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) largest = g_hash_table_new(g_str_hash, g_str_equal);
    Judge judge = {log,    yardstick, findings, commonest_count(log, false), commonest_count(log, true),
                   counts, largest};
    count_cliques(&judge);
    find_missing_ranks(&judge);
    find_failure(&judge);
    find_sockets(&judge);
    find_staging(&judge);
    find_shared_memory(&judge);
    find_idle_nvls(&judge);
    find_fabric_trouble(&judge);
    find_idle_nics(&judge);
    return rule_out(log, findings);
}
