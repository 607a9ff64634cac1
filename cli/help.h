/* The three forms in which the commands are told: --help, the manual page and completion. */
#pragma once

#include "cli/options.h"

#define FC_VERSION "0.2.0"
#define FC_PURPOSE "how fast GPU collectives and training steps run on a cluster"

void fc_help_program(GString *text);
void fc_help_command(GString *text, const FcCommand *command);
/* In roff. */
void fc_help_manual(GString *text);
/* A line for each word that the last of `words` may be the start of. None leaves the shell to offer files. */
void fc_help_complete(GString *text, char *const *words);
