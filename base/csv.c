/* libcsv parses strictly here. Its lenient mode would let a cell such as `"Big" switch` swallow the rows that
 * follow, so after a stray quote the rest of the cell is taken as it stands. */
#include "base/csv.h"

#include <csv.h>

typedef struct {
    struct csv_parser parser;
    GPtrArray *cells;
} Splitter;

static int is_blank(unsigned char c)
{
    return g_ascii_isspace(c);
}

/* Callers pass one line at a time, so no character ends a row. */
static int ends_row(G_GNUC_UNUSED unsigned char c)
{
    return false;
}

static void add_cell(void *text, size_t length, void *cells)
{
    g_ptr_array_add(cells, g_strndup(length > 0 ? text : "", length));
}

static Splitter splitter_new(char separator)
{
    Splitter splitter = {.cells = g_ptr_array_new_with_free_func(g_free)};
    csv_init(&splitter.parser, CSV_STRICT);
    csv_set_delim(&splitter.parser, (unsigned char)separator);
    csv_set_space_func(&splitter.parser, is_blank);
    csv_set_term_func(&splitter.parser, ends_row);
    csv_set_realloc_func(&splitter.parser, g_realloc);
    csv_set_free_func(&splitter.parser, g_free);
    return splitter;
}

static void splitter_clear(Splitter *splitter)
{
    csv_free(&splitter->parser);
    g_ptr_array_unref(splitter->cells);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Splitter, splitter_clear)

/* Ends the cell being parsed, and returns its place in the list. */
static char **end_cell(Splitter *splitter)
{
    csv_fini(&splitter->parser, add_cell, NULL, splitter->cells);
    return (char **)&splitter->cells->pdata[splitter->cells->len - 1];
}

/* Adds the line's cells. Returns false if the last is still within quotes; the next line then continues it. */
static bool split_line(Splitter *splitter, const char *line)
{
    const char separator[] = {(char)csv_get_delim(&splitter->parser), '\0'};
    const char *end = line + strlen(line);
    csv_set_blk_size(&splitter->parser, MAX(csv_get_buffer_size(&splitter->parser), (size_t)(end - line) + 2));
    for (const char *rest = line;;) {
        const char *stray =
            rest + csv_parse(&splitter->parser, rest, (size_t)(end - rest), add_cell, NULL, splitter->cells);
        if (stray == end)
            break;
        while (stray > rest && g_ascii_isspace(stray[-1]))
            stray--;
        rest = stray + strcspn(stray, separator);
        char **cell = end_cell(splitter);
        g_autofree char *start = *cell;
        *cell = g_strdup_printf("%s%.*s", start, (int)(rest - stray), stray);
        if (rest++ == end)
            return true;
    }
    /* Outside quotes, one more separator ends the last cell. */
    const guint count = splitter->cells->len;
    csv_parse(&splitter->parser, separator, 1, add_cell, NULL, splitter->cells);
    return splitter->cells->len > count;
}

GPtrArray *fc_csv_cells(const char *line, char separator)
{
    g_auto(Splitter) splitter = splitter_new(separator);
    if (!split_line(&splitter, line)) {
        char *unclosed = *end_cell(&splitter);
        unclosed[strlen(unclosed) - (separator != '\0')] = '\0';
    }
    for (int32_t i = 0; i < FC_LEN(splitter.cells); i++) {
        g_autofree char *cell = splitter.cells->pdata[i];
        splitter.cells->pdata[i] = g_strstrip(g_utf8_make_valid(cell, -1));
    }
    return g_ptr_array_ref(splitter.cells);
}

int32_t fc_csv_join_rows(char **lines, char separator)
{
    g_auto(Splitter) splitter = splitter_new(separator);
    for (int32_t row = 0; lines[row]; row++) {
        g_ptr_array_set_size(splitter.cells, 0);
        if (!strchr(lines[row], '"') || split_line(&splitter, lines[row]))
            continue;
        GString *joined = g_string_new(lines[row]);
        bool is_closed = false;
        for (char **next = lines + row + 1; *next && !is_closed; next++) {
            is_closed = split_line(&splitter, *next);
            g_string_append_printf(joined, " %s", *next);
            **next = '\0';
        }
        g_free(lines[row]);
        lines[row] = g_string_free(joined, FALSE);
        if (!is_closed)
            return row;
    }
    return -1;
}
