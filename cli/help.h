/* What --help prints. */
#pragma once

#include <glib.h>

#include "include/fabricast.h"

#define FC_PURPOSE "how fast GPU collectives and training steps run on a cluster"

void fc_help_program(GString *text);
void fc_help_command(GString *text, const FabricastCommand *command);

/* "-b, --minbytes SIZE" */
char *fc_option_usage(const FabricastOption *option);
