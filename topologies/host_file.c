#include "topologies/host_file.h"

#include "base/file.h"

/* Adds the line's names, and returns whether it also gave slots: "a slots=8" or "a:8,b:8". */
static bool take_names(char *line, GString *lists)
{
    line[strcspn(line, "#")] = '\0';
    bool has_slots = false;
    g_auto(GStrv) words = g_strsplit_set(line, " \t", -1);
    for (char **word = words; *word; word++) {
        has_slots |= strchr(*word, '=') != NULL;
        if (!**word || strchr(*word, '='))
            continue;
        if (lists->len > 0 && lists->str[lists->len - 1] != '\n')
            g_string_append_c(lists, ',');
        for (const char *c = *word; *c; c++) {
            const size_t digits = *c == ':' ? strspn(c + 1, "0123456789") : 0;
            if (digits == 0)
                g_string_append_c(lists, *c);
            has_slots |= digits > 0;
            c += digits;
        }
    }
    return has_slots;
}

bool fc_host_file_read(const char *path, FcSettings *settings, FcWarnings *warnings, GError **error)
{
    g_autofree char *text = fc_file_read_text(path, error);
    if (!text)
        return false;
    g_autoptr(GString) lists = g_string_new(NULL);
    bool has_slots = false;
    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n"));) {
        has_slots |= take_names(line, lists);
        g_string_append_c(lists, '\n');
    }
    if (has_slots)
        fc_warn_at(
            warnings, fc_origin(path, 0),
            "slot counts are not used: each node runs a rank on every GPU unless --gpus-per-node is given");
    const size_t blank_lines = strspn(lists->str, "\n");
    fc_settings_set(settings, "hosts", lists->str,
                    fc_origin(path, blank_lines < lists->len ? (int32_t)blank_lines + 1 : 0));
    return true;
}
