#include "base/names.h"

enum {
    LONGEST_NAME = 63
};

int32_t fc_names_find(const char *const *names, const char *name)
{
    for (int32_t i = 0; names[i]; i++)
        if (g_ascii_strcasecmp(names[i], name) == 0)
            return i;
    return -1;
}

int fc_names_compare(const char *one, const char *other)
{
    const size_t whole_lengths[2] = {strlen(one), strlen(other)};
    while (*one || *other) {
        size_t lengths[2] = {1, 1};
        if (g_ascii_isdigit(*one) && g_ascii_isdigit(*other)) {
            one += strspn(one, "0");
            other += strspn(other, "0");
            lengths[0] = strspn(one, G_CSET_DIGITS);
            lengths[1] = strspn(other, G_CSET_DIGITS);
        }
        const int order = lengths[0] != lengths[1] ? FC_COMPARE(lengths[0], lengths[1])
                                                   : g_ascii_strncasecmp(one, other, lengths[0]);
        if (order != 0)
            return order;
        one += lengths[0];
        other += lengths[1];
    }
    return FC_COMPARE(whole_lengths[0], whole_lengths[1]);
}

/* Edits that turn `a` into `b`; swapping two neighbours is one edit. */
static int32_t edit_distance(const char *a, const char *b)
{
    const int32_t rows = (int32_t)MIN(strlen(a), LONGEST_NAME);
    const int32_t columns = (int32_t)MIN(strlen(b), LONGEST_NAME);
    int32_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int32_t i = 0; i <= rows; i++) {
        for (int32_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const int32_t change = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + change);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *fc_names_nearest(const char *const *names, const char *name)
{
    const char *nearest = NULL;
    int32_t best_distance = (int32_t)MIN(strlen(name) / 4, 2) + 2;
    for (; *names; names++) {
        const int32_t distance = edit_distance(*names, name);
        if (distance < best_distance) {
            best_distance = distance;
            nearest = *names;
        }
    }
    return nearest;
}

char *fc_names_advice(const char *const *names, const char *name)
{
    const char *nearest = fc_names_nearest(names, name);
    if (nearest)
        return g_strdup_printf("did you mean \"%s\"?", nearest);
    if (!names[0])
        return g_strdup("remove it");
    GString *advice = g_string_new("choose from ");
    for (int32_t i = 0; names[i]; i++)
        g_string_append_printf(advice, "%s%s", i ? ", " : "", names[i]);
    return g_string_free(advice, FALSE);
}

char *fc_names_of_bits(const char *const *names, uint32_t bits)
{
    GString *list = g_string_new(NULL);
    for (int32_t i = 0; names[i]; i++)
        if (bits >> i & 1)
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", names[i]);
    return g_string_free(list, FALSE);
}

gint fc_names_order(gconstpointer one, gconstpointer other)
{
    return fc_names_compare(*(const char *const *)one, *(const char *const *)other);
}

char *fc_names_tally(GPtrArray *words, const char *joint, const char *separator, bool is_count_first)
{
    GString *text = g_string_new(NULL);
    g_ptr_array_sort(words, fc_names_order);
    for (int32_t first = 0, end = 0; first < FC_LEN(words); first = end) {
        const char *word = words->pdata[first];
        while (end < FC_LEN(words) && fc_names_compare(word, words->pdata[end]) == 0)
            end++;
        g_autofree char *count = g_strdup_printf("%d", end - first);
        g_string_append_printf(text, "%s%s%s%s", first ? separator : "", is_count_first ? count : word, joint,
                               is_count_first ? word : count);
    }
    return g_string_free(text, FALSE);
}
