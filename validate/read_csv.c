/* A table that someone derived from a run. Its heading must give the units, since nothing else can. */
#include <math.h>

#include "base/csv.h"
#include "base/units.h"
#include "validate/read_own.h"
#include "validate/readers.h"

enum {
    SIZE,
    TIME,
    ALGBW,
    BUSBW,
    COLUMN_COUNT,
    MOST_CELLS = 256
};

typedef struct {
    char separator[2];
    int32_t cells;
    int32_t places[COLUMN_COUNT]; /* -1 where absent */
} Heading;

static GStrv split(const char *line, const Heading *heading)
{
    GPtrArray *cells = fc_csv_cells(line, *heading->separator);
    g_ptr_array_set_size(cells, MIN(FC_LEN(cells), MOST_CELLS));
    g_ptr_array_add(cells, NULL);
    return (GStrv)g_ptr_array_free(cells, FALSE);
}

static Heading read_heading(const char *line)
{
    static const char *const names[COLUMN_COUNT][5] = {
        [SIZE] = {"sizebytes", "bytes", "sizeb", "size"},
        [TIME] = {"timeus", "measuredus"},
        [ALGBW] = {"algbwgbs", "algbw"},
        [BUSBW] = {"busbwgbs", "busbw"},
    };
    Heading heading = {{line[strcspn(line, ",;\t")]}, 0, {-1, -1, -1, -1}};
    if (!*heading.separator)
        return heading;
    g_auto(GStrv) cells = split(line, &heading);
    for (; cells[heading.cells]; heading.cells++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (const char *c = cells[heading.cells]; *c; c++)
            if (g_ascii_isalnum(*c))
                g_string_append_c(name, g_ascii_tolower(*c));
        for (int32_t i = 0; i < COLUMN_COUNT; i++)
            if (heading.places[i] < 0 && g_strv_contains(names[i], name->str))
                heading.places[i] = heading.cells;
    }
    return heading;
}

bool fc_is_csv_heading(const char *line)
{
    if (!strpbrk(line, ",;\t"))
        return false;
    const Heading heading = read_heading(line);
    return heading.places[SIZE] >= 0 && heading.places[TIME] >= 0;
}

static bool is_row(const char *line)
{
    return line[strspn(line, " \t,;\"`")] && *line != '#' && !fc_is_csv_heading(line);
}

static bool read_row(FcRun *run, const Heading *heading, const char *line, FcOrigin origin, GError **error)
{
    g_auto(GStrv) cells = split(line, heading);
    if ((int32_t)g_strv_length(cells) != heading->cells)
        return fc_fail_at(error, origin, "the row has %u cells and the heading %d; make them agree",
                          g_strv_length(cells), heading->cells);
    double values[COLUMN_COUNT] = {0};
    for (int32_t i = 0; i < COLUMN_COUNT; i++) {
        const char *cell = heading->places[i] < 0 ? "0" : cells[heading->places[i]];
        const bool may_be_grouped = i == SIZE && strchr(cell, '.') && strlen(strchr(cell, '.')) == 4;
        if (!fc_parse_real(cell, &values[i]) || values[i] < 0 || may_be_grouped ||
            (i == SIZE && values[i] != floor(values[i])))
            return fc_fail_at(
                error, origin,
                "\"%.40s\" is not a plain number; write sizes like 1048576 and times like 1187.29", cell);
    }
    const FcClues clues = {.algbw_gbs = values[ALGBW], .busbw_gbs = values[BUSBW]};
    const double rate_gbs = values[SIZE] / MAX(values[TIME], 1e-3) / FC_US / FC_GBS;
    if (heading->places[ALGBW] >= 0 && fabs(rate_gbs - clues.algbw_gbs) > 0.1 * rate_gbs + 0.06)
        return fc_fail_at(
            error, origin,
            "the size over the time is %.2f GB/s, and algbw says %.2f; give bytes and microseconds", rate_gbs,
            clues.algbw_gbs);
    return fc_run_add_row(run, (int64_t)MIN(values[SIZE], 1e18), values[TIME], &clues, origin, error);
}

static bool read_own_rows(FcLines *lines, const Heading *heading, char **names, GPtrArray *runs,
                          FcWarnings *warnings, GError **error)
{
    FcRun *run = NULL;
    for (const char *line = lines->line; line; line = fc_lines_next(lines)) {
        g_auto(GStrv) cells = split(line, heading);
        g_autoptr(FcSettings) fields = fc_settings_new();
        for (int32_t i = 0; cells[i] && names[i]; i++)
            if (*cells[i])
                fc_settings_set(fields, names[i], cells[i], lines->origin);
        /* CSV has no column for the reason. */
        if (!fc_settings_find(fields, "predicted_us") &&
            g_strv_contains((const char *const *)names, "predicted_us") &&
            g_ascii_strcasecmp(fc_settings_text(fields, "emulated", ""), "false") == 0)
            fc_settings_set(fields, "no_prediction", "its rows have no predicted_us", lines->origin);
        if (!run || fc_is_csv_heading(line))
            g_ptr_array_add(runs, run = fc_run_new(lines->origin));
        else if (is_row(line) && !fc_run_add_own_row(run, fields, lines->origin, warnings, error))
            return false;
    }
    return fc_runs_check_count(runs, lines->origin, error);
}

bool fc_runs_read_csv(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error)
{
    const Heading heading = read_heading(lines->line);
    g_autofree char *lower = g_ascii_strdown(lines->line, -1);
    g_auto(GStrv) names = split(lower, &heading);
    if (g_strv_contains((const char *const *)names, "emulated"))
        return read_own_rows(lines, &heading, names, runs, warnings, error);
    int32_t used = 0;
    for (int32_t i = 0; i < COLUMN_COUNT; i++)
        used += heading.places[i] >= 0;
    if (used < heading.cells)
        fc_warn_at(warnings, lines->origin,
                   "only the size, time, algbw and busbw columns are read, and all rows count as one run");
    FcRun *run = fc_run_new(lines->origin);
    g_ptr_array_add(runs, run);
    for (const char *line; (line = fc_lines_next(lines));)
        if (is_row(line) && !read_row(run, &heading, line, lines->origin, error))
            return false;
    return true;
}
