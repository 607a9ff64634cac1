/* A table of sizes and times, as CSV. Its heading must give the units, since nothing else can. */
#include <math.h>

#include "base/csv.h"
#include "base/numeral.h"
#include "base/units.h"
#include "validate/readers/columns.h"
#include "validate/readers/formats.h"
#include "validate/readers/run_output.h"

enum {
    MAX_CELLS = 256,
    MAX_LINES = 1 << 20
};

typedef struct {
    char separator;
    GStrv titles;
    FcColumnRole roles[MAX_CELLS];
    int32_t places[FC_FIGURE_COLUMNS]; /* FC_NONE where absent */
} Heading;

static void heading_clear(Heading *heading)
{
    g_strfreev(heading->titles);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Heading, heading_clear)

static GStrv split(const char *line, const Heading *heading)
{
    GPtrArray *cells = fc_csv_cells(line, heading->separator);
    g_ptr_array_set_size(cells, MIN(FC_LEN(cells), MAX_CELLS));
    g_ptr_array_add(cells, NULL);
    return (GStrv)g_ptr_array_free(cells, FALSE);
}

static Heading read_heading(const char *line)
{
    Heading heading = {line[strcspn(line, ",;\t")], .places = {FC_NONE, FC_NONE, FC_NONE, FC_NONE, FC_NONE}};
    heading.titles = split(line, &heading);
    /* In the tables of sim and validate, the algorithm, protocol and channels are predictions. */
    const bool is_predicted = g_strv_contains((const char *const *)heading.titles, "low_us");
    for (int32_t i = 0; heading.titles[i]; i++) {
        const FcColumnRole role = fc_column_role(heading.titles[i]);
        const bool is_choice =
            role == FC_COLUMN_ALGORITHM || role == FC_COLUMN_PROTOCOL || role == FC_COLUMN_CHANNELS;
        heading.roles[i] = is_predicted && is_choice ? FC_COLUMN_REMARK : role;
        if ((int32_t)role < FC_FIGURE_COLUMNS && heading.places[role] == FC_NONE)
            heading.places[role] = i;
    }
    return heading;
}

static bool is_heading(const char *line)
{
    /* Every line of a log comes here, and nearly all fail this quick test. */
    g_autofree char *lower = strpbrk(line, ",;\t") ? g_ascii_strdown(line, -1) : NULL;
    if (!lower || !(strstr(lower, "size") || strstr(lower, "bytes")) ||
        !(strstr(lower, "time") || strstr(lower, "measured")) || !strstr(lower, "us"))
        return false;
    g_auto(Heading) heading = read_heading(line);
    return heading.places[FC_COLUMN_SIZE] != FC_NONE && heading.places[FC_COLUMN_TIME] != FC_NONE;
}

static bool is_row(const char *line)
{
    return line[strspn(line, " \t,;\"`")] && *line != '#' && !is_heading(line);
}

/* The lines under one heading. All are read first, since any of them may show which the decimal mark is. */
typedef struct {
    const Heading *heading;
    GPtrArray *lines;
    GArray *origins; /* FcOrigin */
    char decimal_mark;
    GPtrArray *runs;
    GHashTable *runs_by_description;
} Table;

static char find_decimal_mark(const Table *table)
{
    const Heading *heading = table->heading;
    FcDecimalMarks marks = {0};
    for (char **line = (char **)table->lines->pdata; *line && fc_check_not_cancelled(NULL); line++) {
        g_auto(GStrv) cells = is_row(*line) ? split(*line, heading) : NULL;
        for (int32_t i = 0; cells && cells[i] && heading->titles[i]; i++)
            if (heading->roles[i] < FC_COLUMN_WRONG)
                fc_decimal_marks_note(&marks, cells[i]);
    }
    return fc_decimal_mark(marks, heading->separator == ',' ? '.' : '\0');
}

static bool read_figure(const Table *table, FcColumnRole role, const char *cell, double *value, FcOrigin origin,
                        GError **error)
{
    FcNumeralResult result = fc_numeral_parse(cell, table->decimal_mark, value);
    /* A size is whole, so its mark groups the digits. */
    if (result == FC_NUMERAL_AMBIGUOUS && role == FC_COLUMN_SIZE)
        result = fc_numeral_parse(cell, strchr(cell, '.') ? ',' : '.', value);
    if (result == FC_NUMERAL_AMBIGUOUS)
        return fc_fail_at(
            error, origin,
            "the mark in \"%.40s\" may be a decimal one or group the digits; write it like 1187.29 or 1187",
            cell);
    return (result == FC_NUMERAL_READ && (role != FC_COLUMN_SIZE || *value == floor(*value))) ||
           fc_fail_at(error, origin,
                      "\"%.40s\" is not a plain number; write sizes like 1048576 and times like 1187.29", cell);
}

static FcRun *find_run(const Table *table, char *const *cells, FcOrigin origin, GError **error)
{
    const Heading *heading = table->heading;
    g_autoptr(GString) description = g_string_new(NULL);
    for (int32_t i = 0; cells[i]; i++) {
        if (heading->roles[i] == FC_COLUMN_UNKNOWN && *cells[i]) {
            fc_fail_at(error, origin,
                       "the column \"%.40s\" may describe the run, and is not known; remove it and describe "
                       "the run with options, or rename it to \"label\" to keep its runs apart, or to \"note\"",
                       heading->titles[i]);
            return NULL;
        }
        if (heading->roles[i] >= FC_COLUMN_LABEL)
            g_string_append_printf(description, "%s\n", cells[i]);
    }
    FcRun *run = g_hash_table_lookup(table->runs_by_description, g_string_ascii_down(description)->str);
    if (run)
        return run;
    /* A table that describes no run is one run, which starts at its heading. */
    run = fc_run_new(description->len > 0 ? origin : FC_ITEMS(table->origins, FcOrigin)[0]);
    g_ptr_array_add(table->runs, run);
    g_hash_table_insert(table->runs_by_description, g_strdup(description->str), run);
    return fc_runs_check_count(table->runs, origin, error) &&
                   fc_run_describe(run, heading->titles, heading->roles, cells, error)
               ? run
               : NULL;
}

static bool read_row(const Table *table, const char *line, FcOrigin origin, GError **error)
{
    const Heading *heading = table->heading;
    g_auto(GStrv) cells = split(line, heading);
    if (g_strv_length(cells) != g_strv_length(heading->titles))
        return fc_fail_at(error, origin, "the row has %u cells and the heading %u; make them agree",
                          g_strv_length(cells), g_strv_length(heading->titles));
    double values[FC_FIGURE_COLUMNS] = {0};
    for (FcColumnRole role = FC_COLUMN_SIZE; role < FC_COLUMN_WRONG; role++)
        if (heading->places[role] != FC_NONE &&
            !read_figure(table, role, cells[heading->places[role]], &values[role], origin, error))
            return false;
    const FcClues clues = {.algbw_gbs = values[FC_COLUMN_ALGBW], .busbw_gbs = values[FC_COLUMN_BUSBW]};
    const double rate_gbs = values[FC_COLUMN_SIZE] / MAX(values[FC_COLUMN_TIME], 1e-3) / FC_US / FC_GBS;
    if (heading->places[FC_COLUMN_ALGBW] != FC_NONE && fabs(rate_gbs - clues.algbw_gbs) > 0.1 * rate_gbs + 0.06)
        return fc_fail_at(
            error, origin,
            "the size over the time is %.2f GB/s, and algbw says %.2f; give bytes and microseconds", rate_gbs,
            clues.algbw_gbs);
    FcRun *run = find_run(table, cells, origin, error);
    if (!run)
        return false;
    for (int32_t i = 0; cells[i]; i++)
        if (heading->roles[i] == FC_COLUMN_STATUS && !fc_run_read_status(run, cells[i], origin, error))
            return false;
    /* The count of wrong elements is N/A where nothing was checked. */
    if (heading->places[FC_COLUMN_WRONG] != FC_NONE)
        fc_numeral_parse(cells[heading->places[FC_COLUMN_WRONG]], '.', &values[FC_COLUMN_WRONG]);
    run->has_wrong_results |= values[FC_COLUMN_WRONG] >= 1;
    return fc_run_add_row(run, (int64_t)MIN(values[FC_COLUMN_SIZE], 1e18), values[FC_COLUMN_TIME], &clues,
                          origin, error);
}

/* Leaves `lines` at the next heading, and sets `has_next` if there is one. */
static bool read_table(FcLines *lines, const Heading *heading, GPtrArray *runs, bool *has_next, GError **error)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) origins = FC_ARRAY_OF(FcOrigin);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *line = lines->line;
    do {
        if (FC_LEN(texts) > MAX_LINES)
            return fc_fail_at(error, lines->origin,
                              "the table is past the limit of 1,048,576 rows; shorten it");
        g_ptr_array_add(texts, g_strdup(line));
        g_array_append_val(origins, lines->origin);
    } while ((line = fc_lines_next(lines)) && !is_heading(line));
    *has_next = line != NULL;
    g_ptr_array_add(texts, NULL);
    const int32_t open = fc_csv_join_rows((char **)texts->pdata, heading->separator);
    if (open >= 0)
        return fc_fail_at(error, FC_ITEMS(origins, FcOrigin)[open], "a cell's quote is never closed; close it");
    Table table = {heading, texts, origins, 0, runs, known};
    table.decimal_mark = find_decimal_mark(&table);
    for (int32_t i = 1; i < FC_LEN(origins); i++)
        if (!fc_check_not_cancelled(error) ||
            (is_row(texts->pdata[i]) &&
             !read_row(&table, texts->pdata[i], FC_ITEMS(origins, FcOrigin)[i], error)))
            return false;
    return true;
}

/* Rows of `fabricast run` that were joined under one heading are of one run only while their job is the same.
 */
static char *job_of(const FcSettings *fields)
{
    return g_strjoin(" ", fc_settings_text(fields, "collective", ""), fc_settings_text(fields, "ranks", ""),
                     fc_settings_text(fields, "nodes", ""), NULL);
}

static bool read_own_rows(FcLines *lines, const Heading *heading, char **names, GPtrArray *runs,
                          FcWarnings *warnings, GError **error)
{
    FcRun *run = NULL;
    g_autofree char *job = NULL;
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
        if (!is_row(line)) {
            run = is_heading(line) ? NULL : run;
            continue;
        }
        g_autofree char *earlier_job = job;
        job = job_of(fields);
        if (!run || strcmp(job, earlier_job) != 0)
            g_ptr_array_add(runs, run = fc_run_new(lines->origin));
        if (!fc_run_add_output_row(run, fields, lines->origin, warnings, error) ||
            !fc_runs_check_count(runs, lines->origin, error))
            return false;
    }
    return true;
}

static bool read_csv(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error)
{
    for (bool has_next = true; has_next;) {
        g_auto(Heading) heading = read_heading(lines->line);
        g_autofree char *lower = g_ascii_strdown(lines->line, -1);
        g_auto(GStrv) names = split(lower, &heading);
        if (g_strv_contains((const char *const *)names, "emulated"))
            return read_own_rows(lines, &heading, names, runs, warnings, error);
        if (!read_table(lines, &heading, runs, &has_next, error))
            return false;
    }
    return true;
}

const FcResultFormat fc_results_csv = {.recognises = is_heading, .may_follow_text = true, .read = read_csv};
