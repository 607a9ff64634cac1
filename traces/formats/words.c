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

FcWordFile *fc_word_file_read(FcInput *input, GError **error)
{
    FcWordFile *file = g_new(FcWordFile, 1);
    *file = (FcWordFile){fc_input_origin(input).file, g_string_new(NULL)};
    for (char *line = NULL; fc_input_line(input, &line, error);) {
        if (!line)
            return file;
        g_string_append_len(file->text, line, (gssize)strcspn(line, "#"));
        g_string_append_c(file->text, '\n');
    }
    fc_word_file_free(file);
    return NULL;
}

void fc_word_file_free(FcWordFile *file)
{
    g_string_free(file->text, TRUE);
    g_free(file);
}

bool fc_words_next(FcWordCursor *cursor, GStrv *words, GError **error)
{
    do {
        g_clear_pointer(words, g_strfreev);
        if (!fc_check_not_cancelled(error))
            return false;
        if (!*cursor->rest)
            return true;
        const size_t length = strcspn(cursor->rest, "\n");
        g_autofree char *line = g_strndup(cursor->rest, length);
        cursor->rest += length + 1;
        cursor->origin.line += cursor->origin.line < INT32_MAX ? 1 : 0;
        *words = split(line);
    } while (!**words);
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
