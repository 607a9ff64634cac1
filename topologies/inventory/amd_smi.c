/* `rocm-smi --showtopo` and `amd-smi topology`: square tables with a cell for each pair of GPUs. */
#include "base/names.h"
#include "base/scan.h"
#include "base/text.h"
#include "topologies/inventory/matrix.h"
#include "topologies/inventory/readers.h"

enum {
    LINK_TYPE,
    WEIGHT,
    HOPS,
    BANDWIDTH, /* "50000-200000": the MB/s of one link, and of all */
    TABLE_COUNT,
    /* The driver weighs a step over xGMI as 15, and one between a GPU and its CPU as 20. */
    XGMI_WEIGHT = 15,
    SAME_CPU_WEIGHT = 40,
    MAX_XGMI_PEERS = 7,
};

typedef struct {
    FcOrigin origin;
    const char *format;
    int32_t gpus;
    bool has[TABLE_COUNT];
    /* For a link type, whether it is xGMI; for a bandwidth, the links. */
    int32_t cells[TABLE_COUNT][FC_MAX_NODE_GPUS][FC_MAX_NODE_GPUS];
    char numa_nodes[FC_MAX_NODE_GPUS][12];
} Tables;

/* The table that the line is the title of, or -1. */
static int32_t table_titled(const char *line)
{
    static const char *const titles[TABLE_COUNT] = {
        "Link Type between two GPUs|^\\s*LINK TYPE TABLE", "Weight between two GPUs|^\\s*WEIGHT TABLE",
        "Hops between two GPUs|^\\s*HOPS TABLE", "^\\s*NUMA BW TABLE"};
    for (int32_t i = 0; i < TABLE_COUNT; i++)
        if (fc_scan_finds(titles[i], line))
            return i;
    return -1;
}

static GPtrArray *next_words(const FcText *text, int32_t *line)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    while (words->len == 0 && *line + 1 < text->count)
        fc_text_add_words(words, text->lines[++*line]);
    return words;
}

/* Negative if the cell cannot be read. A figure that the driver does not give is 0. */
static int32_t cell_value(int32_t table, const char *word, bool is_diagonal)
{
    if (table == LINK_TYPE)
        return is_diagonal ? MIN(fc_names_find(FC_NAMES("0", "SELF"), word), 0)
                           : fc_names_find(FC_NAMES("PCIE", "XGMI"), word);
    g_auto(GStrv) figures = fc_scan("^(?:N/A|(\\d+)(?:-(\\d+))?)$", word);
    if (!figures)
        return -1;
    const int32_t first = fc_scanned_count(figures[1]);
    return table != BANDWIDTH ? first
           : first > 0        ? MIN(fc_scanned_count(figures[2]) / first, MAX_XGMI_PEERS)
                              : 0;
}

/* Leaves `line` at the table's last row. */
static bool read_table(Tables *tables, int32_t table, const FcText *text, int32_t *line, GError **error)
{
    g_autoptr(GPtrArray) labels = next_words(text, line);
    const int32_t count = FC_LEN(labels);
    if (count == 0 || count > FC_MAX_NODE_GPUS || (tables->gpus > 0 && count != tables->gpus))
        return fc_fail_at(error, fc_text_origin(text, *line),
                          "the heading names %d GPUs, which is none, more than 64 or not those of the table "
                          "above; copy the output again",
                          count);
    tables->gpus = count;
    tables->has[table] = true;
    for (int32_t row = 0; row < count; row++) {
        g_autoptr(GPtrArray) words = next_words(text, line);
        if (FC_LEN(words) != count + 1 || g_ascii_strcasecmp(words->pdata[0], labels->pdata[row]) != 0)
            return fc_fail_cut_off(error, fc_text_origin(text, *line),
                                   "the table is cut off: it lacks a whole row for %.20s; copy it again",
                                   (const char *)labels->pdata[row]);
        for (int32_t column = 0; column < count; column++) {
            const int32_t value = tables->cells[table][row][column] =
                cell_value(table, words->pdata[column + 1], row == column);
            if (value < 0 || (table == LINK_TYPE && column < row && value != tables->cells[table][column][row]))
                return fc_fail_at(error, fc_text_origin(text, *line),
                                  "\"%.20s\" cannot be the path from %.20s to %.20s, or is not that of the way "
                                  "back; run the command again",
                                  (const char *)words->pdata[column + 1], (const char *)labels->pdata[row],
                                  (const char *)labels->pdata[column]);
        }
    }
    return true;
}

/* "XGMI" also stands between GPUs that reach each other only through others, as on an MI250X. */
static FcCell path_between(const Tables *tables, int32_t one, int32_t other)
{
    const bool is_xgmi = tables->cells[LINK_TYPE][one][other];
    const int32_t weight = tables->cells[WEIGHT][one][other], hops = tables->cells[HOPS][one][other];
    if (is_xgmi && weight <= XGMI_WEIGHT && hops <= 1)
        return FC_CELL_LINKED;
    const bool is_across = *tables->numa_nodes[one]
                               ? strcmp(tables->numa_nodes[one], tables->numa_nodes[other]) != 0
                               : !is_xgmi && (weight > SAME_CPU_WEIGHT || hops > 2);
    return is_across ? FC_CELL_SYS : FC_CELL_NODE;
}

static bool add_source(FcInventory *inventory, const Tables *tables, GError **error)
{
    if (!tables->has[LINK_TYPE])
        return fc_fail_at(error, tables->origin,
                          "the table of link types is missing; give the whole output of `rocm-smi --showtopo` "
                          "or `amd-smi topology`");
    g_autofree FcMatrix *matrix = g_new0(FcMatrix, 1);
    matrix->count = matrix->gpus = tables->gpus;
    int32_t pcie_cells = 0;
    bool has_detour = false;
    for (int32_t gpu = 0; gpu < tables->gpus; gpu++) {
        g_strlcpy(matrix->affinities[gpu], tables->numa_nodes[gpu], sizeof matrix->affinities[0]);
        for (int32_t other = 0, peers = 0; other < tables->gpus; other++) {
            const int32_t low = MIN(gpu, other), high = MAX(gpu, other);
            if (gpu == other)
                continue;
            const FcCell cell = matrix->cells[gpu][other] = path_between(tables, low, high);
            matrix->links[gpu][other] =
                cell == FC_CELL_LINKED ? MAX(tables->cells[BANDWIDTH][low][high], 1) : 0;
            pcie_cells += !tables->cells[LINK_TYPE][low][high];
            has_detour |= tables->cells[LINK_TYPE][low][high] && cell != FC_CELL_LINKED;
            if ((peers += cell == FC_CELL_LINKED) > MAX_XGMI_PEERS)
                return fc_fail_at(error, tables->origin,
                                  "a GPU has more than %d xGMI peers, so these are partitions of GPUs, which "
                                  "are not modelled; list them in SPX mode",
                                  MAX_XGMI_PEERS);
        }
    }
    /* PCIe between a few pairs means lost links, and says little about the server. */
    const bool has_pcie = pcie_cells > 0 && 2 * pcie_cells >= tables->gpus * (tables->gpus - 1);
    matrix->amd_gpu = has_detour ? "mi250x" : has_pcie ? "mi100" : "mi300x";
    matrix->hides_switches = !has_pcie;
    fc_matrix_describe(matrix, fc_inventory_add(inventory, FC_SOURCE_MATRIX, tables->format, tables->origin));
    return true;
}

static bool read_amd_topology(FcInventory *inventory, const FcText *text, GError **error)
{
    g_autofree Tables *tables = g_new0(Tables, 1);
    for (int32_t line = 0; line < text->count; line++) {
        g_auto(GStrv) numa =
            fc_scan("^\\s*GPU[[ ](\\d+)\\]?\\s*: \\(Topology\\) Numa Node: (\\d+)", text->lines[line]);
        if (numa && fc_scanned_count(numa[1]) < tables->gpus)
            g_strlcpy(tables->numa_nodes[fc_scanned_count(numa[1])], numa[2], sizeof tables->numa_nodes[0]);
        const int32_t table = table_titled(text->lines[line]);
        if (table < 0)
            continue;
        /* A table that comes again is another host's. */
        if (tables->has[table]) {
            if (!add_source(inventory, tables, error))
                return false;
            memset(tables, 0, sizeof *tables);
        }
        if (tables->gpus == 0) {
            tables->origin = fc_text_origin(text, line);
            tables->format = strcasestr(text->lines[line], "TABLE") ? "amd-smi topology" : "rocm-smi topo";
        }
        if (!read_table(tables, table, text, &line, error))
            return false;
    }
    return tables->gpus == 0 || add_source(inventory, tables, error);
}

const FcInventoryReader fc_reader_amd_topology = {.marks = {"between two GPUs", " TABLE:"},
                                                  .read = read_amd_topology};
