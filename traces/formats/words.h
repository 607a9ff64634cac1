/* Text formats whose lines are words between blanks, with "#" starting a comment. */
#pragma once

#include "base/input.h"

/* A file's lines, without their comments. */
typedef struct {
    const char *file; /* interned */
    GString *text;
} FcWordFile;

FcWordFile *fc_word_file_read(FcInput *input, GError **error);
void fc_word_file_free(FcWordFile *file);

typedef struct {
    const char *rest;
    FcOrigin origin; /* of the last line passed */
} FcWordCursor;

static inline FcWordCursor fc_word_cursor(const FcWordFile *file)
{
    return (FcWordCursor){file->text->str, {file->file, 0}};
}

/* Replaces `words` with those of the next line that has any, or with NULL after the last. It fails only if the
 * context is cancelled. */
bool fc_words_next(FcWordCursor *cursor, GStrv *words, GError **error);
/* The words of the first line of a file's head that has any; none if there is no such line. */
GStrv fc_words_first(FcBytes head);

static inline bool fc_word_is(const char *word, const char *name)
{
    return word && g_ascii_strcasecmp(word, name) == 0;
}
