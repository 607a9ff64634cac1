#include "report/topo/matrix.h"

static const char *path_at(const FcPathMatrix *matrix, int32_t row, int32_t column)
{
    return matrix->paths[row * matrix->count + column].text;
}

static json_t *matrix_json(const FcPathMatrix *matrix)
{
    json_t *labels = json_array();
    json_t *rows = json_array();
    for (int32_t row = 0; row < matrix->count; row++) {
        json_t *cells = json_array();
        for (int32_t column = 0; column < matrix->count; column++)
            json_array_append_new(cells, json_string(path_at(matrix, row, column)));
        json_array_append_new(labels, json_string(matrix->labels[row].text));
        json_array_append_new(rows, cells);
    }
    return json_pack("{s:o, s:o}", "devices", labels, "rows", rows);
}

static void write_csv(GString *csv, const FcPathMatrix *matrix)
{
    g_string_assign(csv, "device");
    for (int32_t column = 0; column < matrix->count; column++)
        g_string_append_printf(csv, ",%s", matrix->labels[column].text);
    for (int32_t row = 0; row < matrix->count; row++) {
        g_string_append_printf(csv, "\n%s", matrix->labels[row].text);
        for (int32_t column = 0; column < matrix->count; column++)
            g_string_append_printf(csv, ",%s", path_at(matrix, row, column));
    }
    g_string_append_c(csv, '\n');
}

static void write_text(GString *text, const FcPathMatrix *matrix, const FcNodeTypeSummary *node)
{
    g_string_truncate(text, 0);
    for (int32_t column = 0; column < matrix->count; column++)
        g_string_append_printf(text, "\t%s", matrix->labels[column].text);
    g_string_append(text, "\tCPU Affinity\tNUMA Affinity\n");
    for (int32_t row = 0; row < matrix->count; row++) {
        g_string_append(text, matrix->labels[row].text);
        for (int32_t column = 0; column < matrix->count; column++)
            g_string_append_printf(text, row == column ? "\t %s " : "\t%s", path_at(matrix, row, column));
        if (row < node->type->gpu_count)
            g_string_append_printf(text, "\tN/A\t\t%d", node->gpus[row].cpu);
        g_string_append_c(text, '\n');
    }
}

void fc_report_path_matrix(FcReport *report, const FcPathMatrix *matrix, const FcNodeTypeSummary *node)
{
    json_object_set_new(report->json, "matrix", matrix_json(matrix));
    write_csv(report->csv, matrix);
    write_text(report->text, matrix, node);
    if (node->type->nic_count > 0)
        fc_report_heading(report, "NIC Legend:");
    for (int32_t nic = 0; nic < node->type->nic_count; nic++)
        fc_report_line(report, "  NIC%d: %s", nic, fc_type_nic(node->type, nic)->ports);
}
