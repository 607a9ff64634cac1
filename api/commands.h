/* The table of commands. */
#pragma once

#include "api/command.h"

/* In the order of the help; ends with NULL. */
extern const FcCommand *const fc_commands[];

const FcCommand *fc_command_named(const char *name, GError **error);
