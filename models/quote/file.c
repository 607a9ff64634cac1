#include "models/quote/file.h"

#include "base/cache.h"
#include "base/csv.h"
#include "base/file.h"
#include "models/quote/header.h"

enum {
    MAX_LINES = 2000,
    MAX_BYTES = 512 * 1024,
    SEPARATOR_COUNT = 3,
};

/* In the order in which they are tried. */
static const char separators[SEPARATOR_COUNT + 1] = ";\t,";

/* Where a row ends depends on the separator, so the file is split by each until one gives a header. */
typedef struct {
    GStrv lines[SEPARATOR_COUNT];
    int32_t unclosed[SEPARATOR_COUNT];
} Readings;

/* Returns the separator's index, and sets `header_line` if there is a header. */
static int32_t choose_separator(const Readings *readings, const char *text, int32_t *header_line)
{
    for (int32_t line = 0; readings->lines[0][line] && fc_check_not_cancelled(NULL); line++) {
        for (int32_t i = 0; i < SEPARATOR_COUNT; i++) {
            if (fc_quote_is_header(readings->lines[i][line], separators[i])) {
                *header_line = line + 1;
                return i;
            }
        }
    }
    /* A comma may be part of a figure, so it separates only where neither of the others occurs. */
    const char *other = strpbrk(text, ";\t");
    return (int32_t)(strchr(separators, other ? *other : ',') - separators);
}

static void file_free(gpointer file)
{
    g_strfreev(((FcQuoteFile *)file)->lines);
    g_free(file);
}

static gpointer load_file(const void *path, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    g_autofree char *text = fc_file_read_text(path, error);
    if (!text)
        return NULL;
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", MAX_LINES + 1);
    if (g_strv_length(lines) > MAX_LINES || strlen(text) > MAX_BYTES) {
        fc_fail_at(error, fc_origin(path, 0),
                   "the quote is past the limit of %d lines or 512 KiB; check that it is the right file",
                   MAX_LINES);
        return NULL;
    }
    Readings readings;
    for (int32_t i = 0; i < SEPARATOR_COUNT; i++) {
        readings.lines[i] = g_strdupv(lines);
        readings.unclosed[i] = fc_csv_join_rows(readings.lines[i], separators[i]);
    }
    FcQuoteFile *file = g_new0(FcQuoteFile, 1);
    const int32_t chosen = choose_separator(&readings, text, &file->header_line);
    file->separator = separators[chosen];
    file->lines = g_steal_pointer(&readings.lines[chosen]);
    for (int32_t i = 0; i < SEPARATOR_COUNT; i++)
        g_strfreev(readings.lines[i]);
    if (readings.unclosed[chosen] >= 0)
        fc_fail_at(error, fc_origin(path, readings.unclosed[chosen] + 1),
                   "a quotation mark opens a cell and none closes it; add one");
    else if (fc_check_not_cancelled(error))
        return file;
    file_free(file);
    return NULL;
}

const FcQuoteFile *fc_quote_file_read(const char *path, GError **error)
{
    static const FcLoader loader = {load_file, file_free};
    return fc_cache_load(&loader, path, path, NULL, error);
}
