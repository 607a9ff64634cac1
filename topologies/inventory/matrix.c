#include "topologies/inventory/matrix.h"

#include "base/names.h"
#include "base/scan.h"
#include "base/text.h"
#include "topologies/inventory/readers.h"

#define GPU_LABEL "^(GPU|NPU|Phy-ID)\\d+$"

/* The words of a line, without what is left of the header's underlining. */
static GPtrArray *words_of(const char *line)
{
    g_autoptr(GString) plain = g_string_new(line);
    g_string_replace(plain, "[4m", " ", 0);
    g_string_replace(plain, "[0m", " ", 0);
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    fc_text_add_words(words, plain->str);
    return words;
}

static bool is_header(const char *line)
{
    return fc_scan_finds(
        "^\\s*(\\[4m)?(GPU|NPU|Phy-ID)0\\s+((GPU|NPU|Phy-ID)1\\b|NIC0\\b|CPU Affinity|[a-z]+\\d*_\\w+)", line);
}

static bool read_header(FcMatrix *matrix, const char *line, FcOrigin origin, GError **error)
{
    g_autoptr(GPtrArray) words = words_of(line);
    for (int32_t i = 0; i < FC_LEN(words) && g_ascii_strcasecmp(words->pdata[i], "CPU") != 0; i++) {
        matrix->gpus += matrix->gpus == i && fc_scan_finds(GPU_LABEL, words->pdata[i]);
        if (matrix->gpus > FC_MAX_NODE_GPUS || i - matrix->gpus >= FC_MAX_NODE_NICS)
            return fc_fail_at(error, origin,
                              "the matrix is past the limit of 64 GPUs or NICs; remove the columns and rows of "
                              "virtual functions");
        g_strlcpy(matrix->names[matrix->count++], words->pdata[i], sizeof matrix->names[0]);
    }
    matrix->is_ascend = g_ascii_toupper(matrix->names[0][0]) != 'G';
    return matrix->gpus > 0 || fc_fail_at(error, origin, "the heading names no GPU; copy the matrix again");
}

static bool read_cell(FcMatrix *matrix, int32_t row, int32_t column, const char *word, FcOrigin origin,
                      GError **error)
{
    static const char *const names[] = {"X",   "PIX",  "PXB",     "PHB", "NODE", "SYS",
                                        "SOC", "HCCS", "HCCS_SW", "SIO", NULL};
    enum {
        SOC = FC_CELL_SYS + 1,
        HCCS
    };
    g_auto(GStrv) nvlinks = fc_scan("^NV([1-9]\\d?)$", word);
    const int32_t known = fc_names_find(names, word);
    const bool is_linked = nvlinks || known >= HCCS;
    if ((!nvlinks && known < 0) || (known == FC_CELL_SELF) != (row == column) ||
        (is_linked && MAX(row, column) >= matrix->gpus))
        return fc_fail_at(error, origin,
                          "\"%.20s\" cannot be the path from %s to %s; a cell is missing or damaged, so copy "
                          "the matrix again",
                          word, matrix->names[row], matrix->names[column]);
    matrix->cells[row][column] = is_linked ? FC_CELL_LINKED : (FcCell)MIN(known, FC_CELL_SYS);
    matrix->has_hccs_switch |= known > HCCS;
    if (is_linked)
        matrix->links[row][column] = nvlinks ? fc_scanned_count(nvlinks[1]) : 1;
    return column >= row ||
           (matrix->cells[row][column] == matrix->cells[column][row] &&
            (!is_linked || matrix->links[row][column] == matrix->links[column][row])) ||
           fc_fail_at(error, origin,
                      "the path from %s to %s is not that of the way back; copy the matrix again",
                      matrix->names[row], matrix->names[column]);
}

static bool read_row(FcMatrix *matrix, int32_t row, const GPtrArray *words, FcOrigin origin, GError **error)
{
    if (FC_LEN(words) <= matrix->count || g_ascii_strcasecmp(words->pdata[0], matrix->names[row]) != 0)
        return fc_fail_cut_off(
            error, origin,
            "the matrix of %d %ss and %d NICs is cut off: it lacks %s row of %s%s; copy it again, whole",
            matrix->gpus, matrix->is_ascend ? "NPU" : "GPU", matrix->count - matrix->gpus,
            words->len > 0 && g_ascii_strcasecmp(words->pdata[0], matrix->names[row]) == 0 ? "the end of the"
                                                                                           : "the",
            matrix->names[row], row + 1 < matrix->count ? " and those after it" : "");
    for (int32_t column = 0; column < matrix->count; column++)
        if (!read_cell(matrix, row, column, words->pdata[column + 1], origin, error))
            return false;
    const int32_t extras = FC_LEN(words) - matrix->count - 1;
    /* The CPUs' numbers, or where those are not given, the NUMA node's. */
    for (int32_t i = MIN(extras, 2); i > 0; i--)
        if (g_ascii_isdigit(*(const char *)words->pdata[matrix->count + i]))
            g_strlcpy(matrix->affinities[row], words->pdata[matrix->count + i], sizeof matrix->affinities[0]);
    matrix->is_beside_grace |= extras == 3 && g_ascii_isdigit(*(const char *)words->pdata[words->len - 1]);
    return true;
}

/* Leaves `line` at the next matrix, or the end. */
static bool read_matrix(FcMatrix *matrix, const FcText *text, int32_t *line, GError **error)
{
    if (!read_header(matrix, text->lines[*line], fc_text_origin(text, *line), error))
        return false;
    for (int32_t row = 0; row < matrix->count; row++) {
        do
            ++*line;
        while (*line < text->count && !text->lines[*line][strspn(text->lines[*line], " \t")]);
        g_autoptr(GPtrArray) words = words_of(*line < text->count ? text->lines[*line] : "");
        if (!read_row(matrix, row, words, fc_text_origin(text, MIN(*line, text->count - 1)), error))
            return false;
    }
    while (++*line < text->count && !is_header(text->lines[*line])) {
        g_auto(GStrv) legend = fc_scan("^\\s*(NIC\\d+):\\s*(\\S+)\\s*$", text->lines[*line]);
        for (int32_t i = matrix->gpus; legend && i < matrix->count; i++)
            if (g_ascii_strcasecmp(matrix->names[i], legend[1]) == 0)
                g_strlcpy(matrix->names[i], legend[2], sizeof matrix->names[0]);
    }
    return true;
}

void fc_matrix_describe(const FcMatrix *matrix, FcSource *source)
{
    static const char *const names[] = {"X", "PIX", "PXB", "PHB", "NODE", "SYS", "HCCS"};
    g_autoptr(GPtrArray) gpu_pairs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) nic_pairs = g_ptr_array_new_with_free_func(g_free);
    for (int32_t gpu = 0; gpu < matrix->gpus; gpu++) {
        FcXml *item = fc_xml_add(source->items, "gpu");
        for (int32_t other = 0; other < matrix->count; other++) {
            const FcCell cell = matrix->cells[gpu][other];
            if (other > gpu)
                g_ptr_array_add(other < matrix->gpus ? gpu_pairs : nic_pairs,
                                cell != FC_CELL_LINKED || matrix->is_ascend ? g_strdup(names[cell])
                                : matrix->amd_gpu                           ? g_strdup("XGMI")
                                                  : g_strdup_printf("NV%d", matrix->links[gpu][other]));
            if (cell != FC_CELL_LINKED)
                continue;
            FcXml *peer = fc_xml_add(item, "peer");
            fc_xml_set(peer, "dev", "%d", other);
            fc_xml_set(peer, "count", "%d", matrix->links[gpu][other]);
        }
    }
    fc_xml_set(source->facts, "gpus", "%d", matrix->gpus);
    fc_xml_set(source->facts, "nics", "%d", matrix->count - matrix->gpus);
    fc_source_count_words(source, "gpu_pairs", gpu_pairs);
    fc_source_count_words(source, "gpu_nic_pairs", nic_pairs);
    source->tree = fc_matrix_tree(matrix, source->origin);
}

/* rocm-smi's tables have the same heading. */
static bool follows_amd_title(const FcText *text, int32_t line)
{
    while (line > 0 && !text->lines[line - 1][strspn(text->lines[line - 1], " \t")])
        line--;
    return line > 0 && fc_scan_finds("between two GPUs|^\\s*=+ Bandwidth =", text->lines[line - 1]);
}

static bool read_path_matrix(FcInventory *inventory, const FcText *text, GError **error)
{
    for (int32_t line = 0; line < text->count;) {
        if (!is_header(text->lines[line]) || follows_amd_title(text, line)) {
            line++;
            continue;
        }
        const FcOrigin origin = fc_text_origin(text, line);
        g_autofree FcMatrix *matrix = g_new0(FcMatrix, 1);
        if (!read_matrix(matrix, text, &line, error))
            return false;
        fc_matrix_describe(matrix,
                           fc_inventory_add(inventory, FC_SOURCE_MATRIX,
                                            matrix->is_ascend ? "npu-smi topo" : "nvidia-smi topo", origin));
    }
    return true;
}

const FcInventoryReader fc_reader_path_matrix = {.marks = {"GPU0", "NPU0", "Phy-ID0"},
                                                 .read = read_path_matrix};
