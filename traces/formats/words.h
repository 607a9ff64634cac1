/* Text formats whose lines are words between blanks, with "#" starting a comment. */
#pragma once

#include "base/input.h"

/* Replaces `words` with those of the next line that has any, or with NULL after the last. */
bool fc_words_next(FcInput *input, GStrv *words, GError **error);
/* The same for the first such line of a file's head; no words if there is none. */
GStrv fc_words_first(FcBytes head);

static inline bool fc_word_is(const char *word, const char *name)
{
    return word && g_ascii_strcasecmp(word, name) == 0;
}
