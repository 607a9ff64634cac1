/* Text: undoing what terminals, editors and log collectors do to it, and its words. */
#pragma once

#include "base/core.h"

/* Drops byte-order marks and colour codes, and makes no-break spaces blanks and every line end "\n". In place;
 * the text only shrinks. */
void fc_text_clean(char *text);

/* The length of the timestamp that starts a line, with one blank after it; or 0. */
size_t fc_timestamp_length(const char *line);
/* Drops that of every line, in place. */
void fc_text_drop_timestamps(char *text);

/* Appends a copy of each word that blanks set apart. */
void fc_text_add_words(GPtrArray *words, const char *text);

/* The text as one word of a shell command, quoted only if it must be. */
char *fc_shell_word(const char *text);
