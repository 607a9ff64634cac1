/* Completion for a shell. */
#pragma once

#include <glib.h>

/* Appends a line for each word that the last of `words` may be the start of. With none, the shell offers files.
 */
void fc_complete(GString *text, const char *const *words);
