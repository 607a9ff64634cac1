#include "base/csv.h"

GPtrArray *fc_csv_cells(const char *line, char separator)
{
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) cell = g_string_new(NULL);
    bool is_quoted = false;
    for (const char *c = line;; c++) {
        if (*c == '"') {
            is_quoted = !is_quoted;
        } else if (*c && (is_quoted || *c != separator)) {
            g_string_append_c(cell, *c);
        } else {
            g_ptr_array_add(cells, g_strstrip(g_utf8_make_valid(cell->str, -1)));
            g_string_truncate(cell, 0);
        }
        if (!*c)
            return cells;
    }
}
