/* Checks operands and options against a syntax, and stores them. */
#pragma once

#include "study/scenario/options.h"
#include "study/scenario/syntax.h"

bool fc_options_add_operand(FcOptions *options, const FcSyntax *syntax, const char *operand, GError **error);
/* A flag takes "true" or "false", and NULL means "true". */
bool fc_options_set(FcOptions *options, const FcSyntax *syntax, const char *name, const char *value,
                    GError **error);

/* Takes the words of a command line after the command's name, which end with NULL. Where they hold --help,
 * unknown options and surplus operands are no error. */
bool fc_options_parse(FcOptions *options, const FcSyntax *syntax, const char *const *words, GError **error);
/* The same for words that are quoted as in a shell, such as the value of --job. It also declares their inputs.
 */
bool fc_options_parse_text(FcOptions *options, const FcSyntax *syntax, const char *text, GError **error);
