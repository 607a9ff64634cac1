#include "base/hostlist.h"

enum {
    LONGEST_ITEM = 1 << 20,
    LONGEST_NAME = 255,
    MAX_DIGITS = 18
};

typedef struct {
    const char *list;
    int32_t max;
    FcOrigin origin;
    GPtrArray *names;
    GString *name;
} Expansion;

static bool malformed(const Expansion *expansion, GError **error)
{
    return fc_fail_at(error, expansion->origin, "\"%.80s\" is not a host list; write it like gpu[001-016,020]",
                      expansion->list);
}

static bool too_many(const Expansion *expansion, GError **error)
{
    return fc_fail_at(error, expansion->origin, "\"%.80s\" names more than %d nodes; shorten it",
                      expansion->list, expansion->max);
}

/* Reads the digits at `*text` and returns how many there were. */
static int32_t read_number(const char **text, int64_t *value)
{
    const size_t digits = strspn(*text, "0123456789");
    if (digits > MAX_DIGITS)
        return 0;
    *value = g_ascii_strtoll(*text, NULL, 10);
    *text += digits;
    return (int32_t)digits;
}

/* Adds every name that starts with the name so far and goes on as `rest` says. */
static bool expand(Expansion *expansion, const char *rest, GError **error)
{
    const size_t literal = strcspn(rest, "[]");
    g_string_append_len(expansion->name, rest, (gssize)literal);
    rest += literal;
    if (*rest == ']' || expansion->name->len > LONGEST_NAME || (*rest && !strchr(rest, ']')))
        return malformed(expansion, error);
    if (!*rest) {
        if (FC_LEN(expansion->names) >= expansion->max)
            return too_many(expansion, error);
        g_ptr_array_add(expansion->names, g_strdup(expansion->name->str));
        return true;
    }
    const char *after = strchr(rest, ']') + 1;
    const gsize stem = expansion->name->len;
    while (*rest++ != ']') {
        int64_t first = 0;
        const int32_t width = read_number(&rest, &first);
        int64_t last = first;
        const bool is_range = *rest == '-';
        rest += is_range;
        if (width == 0 || (is_range && read_number(&rest, &last) == 0) || last < first ||
            (*rest != ',' && *rest != ']'))
            return malformed(expansion, error);
        if (last - first >= expansion->max)
            return too_many(expansion, error);
        for (int64_t number = first; number <= last; number++) {
            g_string_append_printf(g_string_truncate(expansion->name, stem), "%0*" PRId64, width, number);
            if (!expand(expansion, after, error))
                return false;
        }
    }
    return true;
}

bool fc_hostlist_expand(const char *list, int32_t max, FcOrigin origin, GPtrArray *names, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    Expansion expansion = {list, max, origin, names, name};
    for (const char *start = list; *start;) {
        const char *end = start;
        for (bool inside = false; *end && (inside || !strchr(", \t\n", *end)); end++)
            inside = *end == '[' || (inside && *end != ']');
        if (end - start > LONGEST_ITEM)
            return malformed(&expansion, error);
        g_autofree char *item = g_strndup(start, (gsize)(end - start));
        g_string_truncate(name, 0);
        if (*item && !expand(&expansion, item, error))
            return false;
        start = *end ? end + 1 : end;
    }
    return true;
}

/* The length of a name without the number that ends it. */
static size_t stem_of(const char *name)
{
    size_t stem = strlen(name);
    while (stem > 0 && g_ascii_isdigit(name[stem - 1]) && strlen(name + stem) < MAX_DIGITS)
        stem--;
    return stem;
}

static bool shares_stem(const char *name, const char *other)
{
    const size_t stem = stem_of(name);
    return other && name[stem] && other[stem_of(other)] && stem == stem_of(other) &&
           strncmp(name, other, stem) == 0;
}

/* Whether a range that starts with the number `first` has `next` that many steps on. */
static bool continues(const char *first, int64_t steps, const char *next)
{
    g_autofree char *expected =
        g_strdup_printf("%0*" PRId64, (int)strlen(first), (int64_t)g_ascii_strtoll(first, NULL, 10) + steps);
    return strcmp(expected, next) == 0;
}

static void append_numbers(GString *text, char *const *names, int32_t count, size_t stem)
{
    for (int32_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && continues(names[first] + stem, end - first, names[end] + stem))
            end++;
        g_string_append_printf(text, "%c%s", first ? ',' : '[', names[first] + stem);
        if (end - first > 1)
            g_string_append_printf(text, "-%s", names[end - 1] + stem);
    }
    g_string_append_c(text, ']');
}

char *fc_hostlist_fold(char *const *names)
{
    GString *text = g_string_new(NULL);
    for (int32_t first = 0, end = 1; names[first]; first = end++) {
        while (shares_stem(names[first], names[end]))
            end++;
        const size_t stem = end - first > 1 ? stem_of(names[first]) : strlen(names[first]);
        g_string_append_printf(text, "%s%.*s", first ? "," : "", (int)stem, names[first]);
        if (end - first > 1)
            append_numbers(text, names + first, end - first, stem);
    }
    return g_string_free(text, FALSE);
}

char *fc_hostlist_fold_array(const GPtrArray *names)
{
    g_autofree char **ended = FC_NEW(char *, names->len + 1);
    for (int32_t i = 0; i < FC_LEN(names); i++)
        ended[i] = names->pdata[i];
    return fc_hostlist_fold(ended);
}
