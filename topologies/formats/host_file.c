#include "topologies/formats/host_file.h"

#include "base/file.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "base/units.h"

/* Open MPI's keys. The limit counts only where the slots are not given. */
static const char *const slot_keys[] = {"slots", "count", "cpu", NULL};
static const char *const limit_keys[] = {"max_slots", "max-slots", "slots_max", "slots-max", NULL};

static bool is_count(const char *text)
{
    return *text && strlen(text) < 8 && text[strspn(text, "0123456789")] == '\0';
}

/* Adds the line's host lists. The slots of "a b slots=8" hold for each. */
static bool take_line(char *line, FcOrigin origin, GString *lists, GError **error)
{
    line[strcspn(line, "#")] = '\0';
    g_autoptr(GString) joined = g_string_new(g_strdelimit(line, "\t", ' '));
    g_auto(GStrv) sides = g_strsplit(joined->str, "=", -1);
    g_string_truncate(joined, 0);
    for (char **side = sides; *side; side++)
        g_string_append_printf(joined, "%s%s", side == sides ? "" : "=", g_strstrip(*side));

    g_auto(GStrv) words = g_strsplit(joined->str, " ", -1);
    const char *slots = NULL;
    for (char **word = words; *word; word++) {
        char *value = strchr(*word, '=');
        if (!value)
            continue;
        /* MPICH's "a:8:ifhn=..." has its keys after the host and its count. */
        char *colon = g_strrstr_len(*word, value - *word, ":");
        if (colon) {
            *colon = '\0';
            continue;
        }
        *value++ = '\0';
        const bool gives_slots = fc_names_find(slot_keys, *word) >= 0;
        const bool gives_limit = fc_names_find(limit_keys, *word) >= 0;
        if (!gives_slots && !gives_limit && fc_names_nearest(FC_NAMES("slots"), *word))
            return fc_fail_at(error, origin, "a host has no key \"%.40s\"; did you mean \"slots\"?", *word);
        if ((gives_slots || gives_limit) && !is_count(value))
            return fc_fail_at(error, origin, "\"%.40s\" is no count of ranks; write it like slots=8", value);
        slots = gives_slots || (gives_limit && !slots) ? value : slots;
        **word = '\0';
    }
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        if (lists->len > 0 && lists->str[lists->len - 1] != '\n')
            g_string_append_c(lists, ',');
        g_string_append_printf(lists, "%s%s%s", *word, slots ? ":" : "", slots ? slots : "");
    }
    return true;
}

bool fc_host_file_read(const char *path, FcSettings *settings, GError **error)
{
    g_autofree char *text = fc_file_read_text(path, error);
    if (!text)
        return false;
    g_autoptr(GString) lists = g_string_new(NULL);
    int32_t number = 0;
    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n"));) {
        if (!take_line(line, fc_origin(path, ++number), lists, error))
            return false;
        g_string_append_c(lists, '\n');
    }
    const size_t blank_lines = strspn(lists->str, "\n");
    fc_settings_set(settings, "hosts", lists->str,
                    fc_origin(path, blank_lines < lists->len ? (int32_t)blank_lines + 1 : 0));
    return true;
}

/* Cuts off and returns what comes before the first comma or space outside brackets. */
static char *next_list(char **rest)
{
    char *list = *rest;
    char *end = list;
    for (bool is_inside = false; *end && (is_inside || (*end != ',' && !g_ascii_isspace(*end))); end++)
        is_inside = *end == '[' || (is_inside && *end != ']');
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return list;
}

/* MPICH writes a count as "a:8", and Slurm as "a*8". */
static bool add_entries(char *list, FcOrigin origin, int32_t max_entries, GArray *entries, GError **error)
{
    char *mark = list + strcspn(list, ":*");
    int64_t slots = -1;
    if (*mark && is_count(mark + 1) && fc_parse_integer(mark + 1, &slots))
        *mark = '\0';
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (!fc_hostlist_expand(list, max_entries, origin, names, error))
        return false;
    if (FC_LEN(entries) + FC_LEN(names) > max_entries)
        return fc_fail_at(error, origin, "the hosts are past the limit of %d; list fewer", max_entries);
    for (int32_t i = 0; i < FC_LEN(names); i++) {
        const FcHostEntry entry = {g_strdup(names->pdata[i]), (int32_t)slots, origin};
        g_array_append_val(entries, entry);
    }
    return true;
}

static void clear_entry(gpointer entry)
{
    g_free(((FcHostEntry *)entry)->name);
}

GArray *fc_host_entries(const FcSetting *hosts, int32_t max_entries, GError **error)
{
    g_autoptr(GArray) entries = FC_ARRAY_OF(FcHostEntry);
    g_array_set_clear_func(entries, clear_entry);
    g_auto(GStrv) lines = g_strsplit(hosts->value, "\n", -1);
    for (int32_t i = 0; lines[i]; i++)
        for (char *rest = lines[i]; rest;)
            if (!add_entries(next_list(&rest), (FcOrigin){hosts->origin.file, hosts->origin.line + i},
                             max_entries, entries, error))
                return NULL;
    return g_steal_pointer(&entries);
}

bool fc_host_entries_count_ranks(const GArray *entries)
{
    const FcHostEntry *list = FC_ITEMS(entries, FcHostEntry);
    for (int32_t i = 0; i < FC_LEN(entries); i++)
        if (list[i].slots >= 0 || (i > 0 && g_ascii_strcasecmp(list[i].name, list[i - 1].name) == 0))
            return true;
    return false;
}
