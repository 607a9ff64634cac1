#include "validate/diagnosis/counters.h"

#include "base/names.h"
#include "base/scan.h"

/* InfiniBand's specification allows one wrong bit in 10^12. */
#define MAX_ERRORS_A_BIT 1e-12
/* A link also goes down whenever its host boots. */
#define MAX_DOWNS_UNTIMED 20
#define MAX_DISCARDED_SHARE 1e-6
/* A tick's length is the device's own, but at these rates it outlasts a word. */
#define MAX_TICKS_A_WORD 0.01

typedef enum {
    SENT_WORDS,
    RECEIVED_WORDS,
    SENT_PACKETS,
    WAIT_TICKS,
    DISCARDS,
    DOWNS,
    FIRST_ERROR,
    COUNTERS = FIRST_ERROR + 6,
} Counter;

static const char *const names[COUNTERS + 1] = {"PortXmitData",
                                                "PortRcvData",
                                                "PortXmitPkts",
                                                "PortXmitWait",
                                                "PortXmitDiscards",
                                                "LinkDownedCounter",
                                                "SymbolErrorCounter",
                                                "PortRcvErrors",
                                                "LinkErrorRecoveryCounter",
                                                "LocalLinkIntegrityErrors",
                                                "ExcessiveBufferOverrunErrors",
                                                "PortLocalPhysicalErrors"};

enum {
    WORD_BYTES = 4,
    ALL_PORTS = 255
};

typedef struct {
    double first;
    double last;
    int32_t readings;
    bool is_extended;
    FcOrigin origin;
} Reading;

typedef struct {
    char *name;
    bool is_sum;
    bool has_fallen;
    Reading readings[COUNTERS];
} Port;

struct FcCounters {
    GPtrArray *ports;
    GHashTable *by_name;
    GHashTable *blocks; /* the one that is being read, by the name that pdsh puts before a host's lines */
};

typedef struct {
    Port *port;
    const char *file;
    bool is_extended;
} Block;

static void port_free(gpointer data)
{
    g_free(((Port *)data)->name);
    g_free(data);
}

FcCounters *fc_counters_new(void)
{
    FcCounters *counters = g_new0(FcCounters, 1);
    counters->ports = g_ptr_array_new_with_free_func(port_free);
    counters->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    counters->blocks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return counters;
}

void fc_counters_free(FcCounters *counters)
{
    g_hash_table_unref(counters->by_name);
    g_hash_table_unref(counters->blocks);
    g_ptr_array_unref(counters->ports);
    g_free(counters);
}

static char *host_of(const char *line)
{
    g_auto(GStrv) parts = fc_scan("^\\s*([\\w.-]+):\\s", line);
    return g_strdup(parts ? parts[1] : "");
}

static bool read_heading(FcCounters *counters, const char *line, FcOrigin origin)
{
    g_auto(GStrv) parts =
        fc_scan("(extended\\s+)?counters:\\s+(Lid\\s+\\d+|DR\\s+path.*?)\\s+port\\s+(\\d+)", line);
    if (!parts)
        return false;
    char *host = host_of(line);
    g_autofree char *name = g_strdup_printf("%s%s%s port %s", host, *host ? ", " : "", parts[2], parts[3]);
    Block block = {g_hash_table_lookup(counters->by_name, name), origin.file, *parts[1]};
    if (!block.port) {
        block.port = g_new0(Port, 1);
        block.port->name = g_steal_pointer(&name);
        block.port->is_sum = fc_scanned_count(parts[3]) == ALL_PORTS;
        g_hash_table_insert(counters->by_name, block.port->name, block.port);
        g_ptr_array_add(counters->ports, block.port);
    }
    g_hash_table_insert(counters->blocks, host, FC_COPY(Block, &block, 1));
    return true;
}

bool fc_counters_read(FcCounters *counters, const char *line, FcOrigin origin)
{
    if (strcasestr(line, "counters:") && read_heading(counters, line, origin))
        return true;
    g_auto(GStrv) parts = strstr(line, ":.") ? fc_scan("\\b(\\w+):\\.+(\\d{1,20})\\s*$", line) : NULL;
    g_autofree char *host = parts ? host_of(line) : NULL;
    const Block *block = host ? g_hash_table_lookup(counters->blocks, host) : NULL;
    if (!block || block->file != origin.file)
        return false;
    const int32_t counter = fc_names_find(names, parts[1]);
    Reading *reading = &block->port->readings[MAX(counter, 0)];
    const double value = g_ascii_strtod(parts[2], NULL);
    /* The short counters stick at their largest value, and are no earlier reading of the extended ones. */
    if (counter < 0 || (reading->is_extended && !block->is_extended))
        return true;
    if (reading->readings == 0 || reading->is_extended != block->is_extended) {
        *reading = (Reading){value, value, 1, block->is_extended, origin};
        return true;
    }
    block->port->has_fallen |= value < reading->last;
    *reading = (Reading){MIN(reading->first, value), MAX(reading->last, value), 2, block->is_extended,
                         value < reading->last ? reading->origin : origin};
    return true;
}

FcCounterTotals fc_counters_total(const FcCounters *counters)
{
    FcCounterTotals totals = {.ports = FC_LEN(counters->ports)};
    for (int32_t i = 0; i < totals.ports; i++) {
        const Port *port = counters->ports->pdata[i];
        if (port->is_sum && totals.ports > 1)
            continue;
        totals.sent_bytes += WORD_BYTES * port->readings[SENT_WORDS].last;
        totals.received_bytes += WORD_BYTES * port->readings[RECEIVED_WORDS].last;
        totals.wait_ticks += port->readings[WAIT_TICKS].last;
    }
    return totals;
}

static bool is_stuck(const Reading *reading)
{
    return !reading->is_extended && (reading->last == UINT32_MAX || reading->last == UINT16_MAX);
}

static double growth(const Port *port, Counter counter)
{
    const Reading *reading = &port->readings[counter];
    return reading->readings > 1 ? reading->last - reading->first : reading->last;
}

static FcFinding *add(GPtrArray *findings, const char *cause, const Port *port, Counter counter,
                      const char *cost)
{
    const Reading *reading = &port->readings[counter];
    FcFinding *finding = fc_findings_add(findings, cause, g_strdup(port->name), "%s:%d: %s %s %.0f",
                                         reading->origin.file, reading->origin.line, names[counter],
                                         reading->readings > 1 ? "grew by" : "is", growth(port, counter));
    fc_finding_set(&finding->cost, "%s", cost);
    if (reading->readings == 1)
        fc_finding_set(&finding->next_test,
                       "read the port again after a run and give both files, since a counter may be old");
    return finding;
}

static void judge_errors(const Port *port, GPtrArray *findings)
{
    const double bits = growth(port, RECEIVED_WORDS) * WORD_BYTES * 8;
    const bool knows_traffic =
        port->readings[RECEIVED_WORDS].readings > 0 && !is_stuck(&port->readings[RECEIVED_WORDS]);
    for (Counter counter = FIRST_ERROR; counter < COUNTERS; counter++) {
        const Reading *reading = &port->readings[counter];
        const bool is_beyond = knows_traffic
                                   ? growth(port, counter) > MAX(MAX_ERRORS_A_BIT * bits, 1)
                                   : growth(port, counter) > 0 && (reading->readings > 1 || is_stuck(reading));
        if (!is_beyond)
            continue;
        FcFinding *finding =
            add(findings, "link-errors", port, counter,
                "each damaged packet is sent again with all that followed it, and every rank waits");
        if (knows_traffic)
            g_string_append_printf(finding->evidence,
                                   " over %.3g bits received, where one error in 1e12 is allowed", bits);
        fc_finding_set(&finding->remedy, "%s", fc_fault_remedy(FC_FAULT_LINK_SLOW));
        return;
    }
}

static void judge_port(const Port *port, GPtrArray *findings, FcWarnings *warnings)
{
    static const char spread[] =
        "turn adaptive routing on, or raise NCCL_IB_QPS_PER_CONNECTION; and look for a slow link "
        "beyond this port with `fabricast topo`";
    if (port->has_fallen)
        fc_warn(warnings,
                "a counter of %s went down; its readings are taken to be out of order, which is wrong if it "
                "was reset",
                port->name);
    judge_errors(port, findings);
    if (growth(port, DOWNS) > (port->readings[DOWNS].readings > 1 ? 0 : MAX_DOWNS_UNTIMED))
        add(findings, "link-down", port, DOWNS,
            "traffic stalls each time, and a job fails once its retries run out");
    if (is_stuck(&port->readings[SENT_WORDS])) {
        fc_warn_at(warnings, port->readings[SENT_WORDS].origin,
                   "the data counters are stuck at their largest value; read them with `perfquery -x`");
        return;
    }
    FcFinding *finding = NULL;
    if (growth(port, DISCARDS) > MAX(MAX_DISCARDED_SHARE * growth(port, SENT_PACKETS), 1) &&
        growth(port, SENT_PACKETS) > 0) {
        finding = add(findings, "congestion", port, DISCARDS,
                      "a dropped packet stalls its connection until a timeout");
        g_string_append_printf(finding->evidence, " of %.3g packets", growth(port, SENT_PACKETS));
    } else if (growth(port, WAIT_TICKS) > MAX_TICKS_A_WORD * growth(port, SENT_WORDS) &&
               growth(port, SENT_WORDS) > 0) {
        finding = add(findings, "congestion", port, WAIT_TICKS,
                      "the port waits for credits while it has data to send");
        g_string_append_printf(finding->evidence, " ticks for %.3g words sent", growth(port, SENT_WORDS));
    }
    if (finding)
        fc_finding_set(&finding->remedy, "%s", spread);
}

void fc_counters_judge(const FcCounters *counters, GPtrArray *findings, FcWarnings *warnings)
{
    for (int32_t i = 0; i < FC_LEN(counters->ports); i++)
        judge_port(counters->ports->pdata[i], findings, warnings);
}
