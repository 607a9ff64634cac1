#include "validate/readers/row_text.h"

#include "base/units.h"

enum {
    MAX_WORDS = 64,
    HALF_WORDS = 4,       /* time, algbw, busbw, #wrong */
    STATISTICS_WORDS = 4, /* which -I adds to each half */
};

typedef struct {
    char text[MAX_WORDS][40];
    int32_t count;
} Words;

/* A launcher's prefix may touch the first number, as in "[1,0]<stdout>:1073741824", so ":" separates words too.
 */
static void split(const char *line, Words *words)
{
    static const char separators[] = " \t:|>";
    words->count = 0;
    for (line += strspn(line, separators); *line && words->count < MAX_WORDS;
         line += strspn(line, separators)) {
        const size_t length = strcspn(line, separators);
        const size_t kept = MIN(length, sizeof words->text[0] - 1);
        memcpy(words->text[words->count], line, kept);
        words->text[words->count++][kept] = '\0';
        line += length;
    }
}

static const char *word(const Words *words, int32_t index)
{
    return index < words->count ? words->text[index] : "";
}

static bool is_check(const char *text)
{
    return g_ascii_isdigit(*text) || g_str_has_prefix(text, "N/A");
}

/* The rate must be the size over the time, which no stray or shifted numbers are. Hypercube and early
 * all-gathers count only (n-1)/n of the size, and a time in exponent form has two digits. */
static bool read_half(const Words *words, int32_t at, FcRowText *row)
{
    double time_us = 0;
    double algbw_gbs = 0;
    double busbw_gbs = 0;
    if (!fc_parse_real(word(words, at), &time_us) || !fc_parse_real(word(words, at + 1), &algbw_gbs) ||
        !fc_parse_real(word(words, at + 2), &busbw_gbs) || !is_check(word(words, at + 3)) || time_us < 0)
        return false;
    const double rate_gbs = (double)row->bytes / MAX(time_us, 1e-3) / FC_US / FC_GBS;
    const double min_share = row->clues.blocks > 1 ? 0.47 : 0.94;
    if (algbw_gbs > rate_gbs * 1.06 + 0.011 || algbw_gbs < rate_gbs * min_share - 0.011)
        return false;
    row->is_timed = true;
    row->time_us = time_us;
    row->clues.algbw_gbs = algbw_gbs;
    row->clues.busbw_gbs = busbw_gbs;
    row->clues.is_out_of_place_checked = g_ascii_isdigit(*word(words, at + 3));
    return true;
}

static void read_checks(const Words *words, int32_t at, FcRowText *row)
{
    const bool has_statistics = words->count - at >= 2 * (HALF_WORDS + STATISTICS_WORDS);
    const char *in_place = word(words, at + 2 * HALF_WORDS - 1 + (has_statistics ? STATISTICS_WORDS : 0));
    row->clues.is_in_place_checked = g_ascii_isdigit(*in_place);
    row->clues.is_in_place_unchecked = g_str_has_prefix(in_place, "N/A");
    /* Old releases print the largest rounding error here, which is far below 1. */
    double wrong = 0;
    row->is_wrong = (fc_parse_real(word(words, at + HALF_WORDS - 1), &wrong) && wrong >= 1) ||
                    (fc_parse_real(in_place, &wrong) && wrong >= 1);
}

/* A root and a long time are both whole numbers. Three words after a root comes a rate, with decimals. */
static bool is_root(const Words *words, int32_t at)
{
    const char *text = word(words, at);
    const char *fourth = word(words, at + HALF_WORDS - 1);
    if (!g_ascii_isdigit(*text) || text[strspn(text, "0123456789")] == '.')
        return false;
    double next = 0;
    return !is_check(fourth) || (strchr(fourth, '.') && !strchr(fourth, 'e')) ||
           !fc_parse_real(word(words, at + 1), &next);
}

bool fc_row_text_start(const char *line, FcRowText *row)
{
    Words words;
    split(line, &words);
    for (int32_t at = 0; at + 2 < words.count; at++) {
        const int32_t type_bytes = fc_type_bytes(word(&words, at + 2));
        int64_t bytes = 0;
        int64_t count = 0;
        if (!type_bytes || !fc_parse_integer(word(&words, at), &bytes) ||
            !fc_parse_integer(word(&words, at + 1), &count) || count < 0 || count > bytes)
            continue;
        *row = (FcRowText){.bytes = bytes, .clues.blocks = count > 0 ? bytes / count / type_bytes : 0};
        at += 3;
        row->clues.reduces = fc_is_reduction(word(&words, at));
        at += row->clues.reduces || g_str_has_prefix(word(&words, at), "none");
        row->clues.has_root = is_root(&words, at);
        at += row->clues.has_root || g_str_has_prefix(word(&words, at), "-1");
        if (read_half(&words, at, row))
            read_checks(&words, at, row);
        return true;
    }
    return false;
}

void fc_row_text_continue(const char *line, FcRowText *row)
{
    Words words;
    split(line, &words);
    /* Rates have decimals, which keeps a launcher's label and a clock from passing as figures. */
    for (int32_t at = 0; at < words.count && !row->is_timed; at++)
        if (strchr(word(&words, at + 1), '.') && strchr(word(&words, at + 2), '.') &&
            read_half(&words, at, row))
            read_checks(&words, at, row);
}
