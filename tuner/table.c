#include "tuner/table.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    ROW_WORDS = 8,
    MAX_CHANNELS = 64,
    MAX_FILE_BYTES = 1 << 20,
};

static const char *const collectives[] = {"broadcast",     "reduce",    "allgather",
                                          "reducescatter", "allreduce", NULL};
static const char *const algorithms[] = {"tree", "ring",     "collnetdirect", "collnetchain",
                                         "nvls", "nvlstree", "pat",           NULL};
static const char *const protocols[] = {"ll", "ll128", "simple", NULL};

__attribute__((format(printf, 2, 3))) static void describe(FcTunerProblem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
}

#define fail(problem, ...) (describe(problem, __VA_ARGS__), false)

static bool read_name(const char *word, const char *const *names, const char *kind, int32_t *index,
                      FcTunerProblem *problem)
{
    for (*index = 0; names[*index]; ++*index)
        if (strcasecmp(word, names[*index]) == 0)
            return true;
    return fail(problem, "\"%.40s\" is not one of NCCL's %s", word, kind);
}

static bool read_number(const char *word, uint64_t *number, FcTunerProblem *problem)
{
    errno = 0;
    *number = strtoull(word, NULL, 10);
    return (errno == 0 && word[strspn(word, "0123456789")] == '\0') ||
           fail(problem, "\"%.40s\" is not a whole number in plain digits", word);
}

static bool read_row(char *const *words, FcTunerRow *row, FcTunerProblem *problem)
{
    uint64_t channels = 0;
    if (!read_name(words[0], collectives, "collectives", &row->collective, problem) ||
        !read_number(words[1], &row->ranks, problem) || !read_number(words[2], &row->nodes, problem) ||
        !read_number(words[3], &row->min_bytes, problem) || !read_number(words[4], &row->max_bytes, problem) ||
        !read_name(words[5], algorithms, "algorithms", &row->algorithm, problem) ||
        !read_name(words[6], protocols, "protocols", &row->protocol, problem) ||
        !read_number(words[7], &channels, problem))
        return false;
    if (channels < 1 || channels > MAX_CHANNELS)
        return fail(problem, "the channels must be from 1 to %d", MAX_CHANNELS);
    row->channels = (int32_t)channels;
    return row->min_bytes <= row->max_bytes || fail(problem, "min-bytes is above max-bytes");
}

static const FcTunerRow *first_within(const FcTunerTable *table, int32_t collective, uint64_t min_bytes,
                                      uint64_t max_bytes)
{
    for (size_t i = 0; i < table->count; i++) {
        const FcTunerRow *row = &table->rows[i];
        if (row->collective == collective && row->min_bytes <= max_bytes && min_bytes <= row->max_bytes)
            return row;
    }
    return NULL;
}

const FcTunerRow *fc_tuner_table_find(const FcTunerTable *table, int32_t collective, uint64_t bytes)
{
    return first_within(table, collective, bytes, bytes);
}

static bool add_row(FcTunerTable *table, const FcTunerRow *row, FcTunerProblem *problem)
{
    const FcTunerRow *rival = first_within(table, row->collective, row->min_bytes, row->max_bytes);
    if (rival)
        return fail(problem, "its sizes overlap those of line %d", rival->line);
    FcTunerRow *rows = realloc(table->rows, (table->count + 1) * sizeof *rows);
    if (!rows)
        return fail(problem, "there is no memory for it");
    table->rows = rows;
    rows[table->count++] = *row;
    return true;
}

/* Returns the number of words, up to one more than a row has. Tables may be concatenated, so any line may start
 * with a byte order mark. */
static int32_t split_words(char *line, char *words[ROW_WORDS + 1])
{
    static const char mark[] = "\xef\xbb\xbf";
    static const char spaces[] = " \t\r";
    char *rest = strncmp(line, mark, strlen(mark)) == 0 ? line + strlen(mark) : line;
    int32_t count = 0;
    rest[strcspn(rest, "#")] = '\0';
    while (count <= ROW_WORDS && (words[count] = strtok_r(count == 0 ? rest : NULL, spaces, &rest)))
        count++;
    return count;
}

static bool read_title(char *const *words, int32_t count, FcTunerProblem *problem)
{
    if (count != 2 || strcmp(words[0], FC_TUNER_TITLE) != 0)
        return fail(problem, "a table must start with \"" FC_TUNER_TITLE " " FC_TUNER_FORMAT "\"");
    return strcmp(words[1], FC_TUNER_FORMAT) == 0 ||
           fail(problem, "the table has format %.40s, and this plugin reads format " FC_TUNER_FORMAT, words[1]);
}

static bool read_lines(FcTunerTable *table, char *text, uint64_t ranks, uint64_t nodes, FcTunerProblem *problem)
{
    bool is_inside = false;
    bool has_ended = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        char *words[ROW_WORDS + 1];
        const int32_t count = split_words(line, words);
        FcTunerRow row = {.line = ++problem->line};
        if (count == 0)
            continue;
        has_ended = is_inside && count == 1 && strcmp(words[0], FC_TUNER_END) == 0;
        if (!is_inside && !read_title(words, count, problem))
            return false;
        if (!is_inside || has_ended) {
            is_inside = !has_ended;
            continue;
        }
        if (count != ROW_WORDS)
            return fail(problem, "a row must have %d words", ROW_WORDS);
        if (!read_row(words, &row, problem) ||
            (row.ranks == ranks && row.nodes == nodes && !add_row(table, &row, problem)))
            return false;
    }
    problem->line = 0;
    return has_ended || fail(problem, "it is cut short: its last line is not \"" FC_TUNER_END "\"");
}

/* `text` is zeroed, with room for MAX_FILE_BYTES and one more. */
static bool read_text(const char *path, char *text, FcTunerProblem *problem)
{
    FILE *file = fopen(path, "re");
    const size_t bytes = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    const int cause = !file || ferror(file) ? errno : 0;
    if (file)
        (void)fclose(file);
    if (cause)
        return fail(problem, "it cannot be read: %s", strerror(cause));
    if (bytes > MAX_FILE_BYTES)
        return fail(problem, "it is larger than the limit of 1 MiB");
    return strlen(text) == bytes || fail(problem, "it is not ASCII or UTF-8 text");
}

bool fc_tuner_table_read(FcTunerTable *table, const char *path, uint64_t ranks, uint64_t nodes,
                         FcTunerProblem *problem)
{
    *table = (FcTunerTable){0};
    *problem = (FcTunerProblem){0};
    char *text = calloc(MAX_FILE_BYTES + 1, 1);
    const bool ok = text ? read_text(path, text, problem) && read_lines(table, text, ranks, nodes, problem)
                         : fail(problem, "there is no memory for it");
    free(text);
    if (!ok) {
        free(table->rows);
        *table = (FcTunerTable){0};
    }
    return ok;
}
