#include "validate/diagnosis/counters.h"

#include "base/names.h"
#include "base/scan.h"

/* InfiniBand's specification allows one wrong bit in 10^12. */
#define MOST_ERRORS_A_BIT 1e-12
/* A link also goes down whenever its host boots. */
#define MOST_DOWNS_UNTIMED 20
#define MOST_DISCARDED_SHARE 1e-6
/* A tick's length is the device's own, but at these rates it outlasts a word. */
#define MOST_TICKS_A_WORD 0.01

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
    Reading readings[COUNTERS];
} Port;

struct FcCounters {
    GPtrArray *ports;
    GHashTable *by_name;
    Port *port; /* of the block that is being read */
    const char *file;
    bool is_extended;
};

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
    return counters;
}

void fc_counters_free(FcCounters *counters)
{
    g_hash_table_unref(counters->by_name);
    g_ptr_array_unref(counters->ports);
    g_free(counters);
}

static bool read_heading(FcCounters *counters, const char *line, FcOrigin origin)
{
    g_auto(GStrv) parts =
        fc_scan("(extended\\s+)?counters:\\s+(Lid\\s+\\d+|DR\\s+path.*?)\\s+port\\s+(\\d+)", line);
    if (!parts)
        return false;
    g_autofree char *name = g_strdup_printf("%s port %s", parts[2], parts[3]);
    counters->port = g_hash_table_lookup(counters->by_name, name);
    counters->file = origin.file;
    counters->is_extended = *parts[1];
    if (!counters->port) {
        counters->port = g_new0(Port, 1);
        counters->port->name = g_steal_pointer(&name);
        counters->port->is_sum = fc_scanned_count(parts[3]) == ALL_PORTS;
        g_hash_table_insert(counters->by_name, counters->port->name, counters->port);
        g_ptr_array_add(counters->ports, counters->port);
    }
    return true;
}

bool fc_counters_read(FcCounters *counters, const char *line, FcOrigin origin)
{
    if (strcasestr(line, "counters:") && read_heading(counters, line, origin))
        return true;
    g_auto(GStrv) parts = counters->file == origin.file ? fc_scan("(\\w+):\\.+(\\d{1,20})\\s*$", line) : NULL;
    const int32_t counter = parts ? fc_names_find(names, parts[1]) : FC_NONE;
    if (counter < 0)
        return parts != NULL;
    Reading *reading = &counters->port->readings[counter];
    const double value = g_ascii_strtod(parts[2], NULL);
    /* The short counters stick at their largest value, and are no earlier reading of the extended ones. */
    if (reading->is_extended && !counters->is_extended)
        return true;
    if (reading->is_extended != counters->is_extended || value < reading->last)
        reading->readings = 0;
    *reading = (Reading){reading->readings ? reading->first : value, value, MIN(reading->readings + 1, 2),
                         counters->is_extended, origin};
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
                                   ? growth(port, counter) > MAX(MOST_ERRORS_A_BIT * bits, 1)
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
    judge_errors(port, findings);
    if (growth(port, DOWNS) > (port->readings[DOWNS].readings > 1 ? 0 : MOST_DOWNS_UNTIMED))
        add(findings, "link-down", port, DOWNS,
            "traffic stalls each time, and a job fails once its retries run out");
    if (is_stuck(&port->readings[SENT_WORDS])) {
        fc_warn_at(warnings, port->readings[SENT_WORDS].origin,
                   "the data counters are stuck at their largest value; read them with `perfquery -x`");
        return;
    }
    FcFinding *finding = NULL;
    if (growth(port, DISCARDS) > MAX(MOST_DISCARDED_SHARE * growth(port, SENT_PACKETS), 1) &&
        growth(port, SENT_PACKETS) > 0) {
        finding = add(findings, "congestion", port, DISCARDS,
                      "a dropped packet stalls its connection until a timeout");
        g_string_append_printf(finding->evidence, " of %.3g packets", growth(port, SENT_PACKETS));
    } else if (growth(port, WAIT_TICKS) > MOST_TICKS_A_WORD * growth(port, SENT_WORDS) &&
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
