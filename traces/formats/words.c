#include "traces/formats/words.h"

static GStrv split(char *line)
{
    line[strcspn(line, "#")] = '\0';
    /* Text pasted from a web page has no-break spaces. */
    for (char *space = line; (space = strstr(space, "\xc2\xa0"));)
        space[0] = space[1] = ' ';
    GPtrArray *words = g_ptr_array_new();
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t\r", &rest); word; word = strtok_r(NULL, " \t\r", &rest))
        g_ptr_array_add(words, g_utf8_make_valid(word, -1));
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

bool fc_words_next(FcInput *input, GStrv *words, GError **error)
{
    char *line = NULL;
    do {
        g_clear_pointer(words, g_strfreev);
        if (!fc_input_line(input, &line, error))
            return false;
        *words = line ? split(line) : NULL;
    } while (*words && !**words);
    return true;
}

GStrv fc_words_first(FcBytes head)
{
    g_auto(GStrv) lines = g_strsplit(head.bytes, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = split(*line);
        if (words[0])
            return g_steal_pointer(&words);
    }
    return g_new0(char *, 1);
}
