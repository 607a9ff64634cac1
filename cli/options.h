/* The options that each command takes, in the groups in which they are told. */
#pragma once

#include "cli/command.h"

typedef enum {
    FC_OPTIONS_OWN,
    FC_OPTIONS_PARTS,
    FC_OPTIONS_COLLECTIVE,
    FC_OPTIONS_WORKLOAD,
    FC_OPTIONS_CLUSTER,
    FC_OPTIONS_OUTPUT,
    FC_OPTION_GROUPS
} FcOptionGroup;

extern const char *const fc_option_group_titles[];

/* Both return FcOption. */
GArray *fc_command_group(const FcCommand *command, FcOptionGroup group);
GArray *fc_command_options(const FcCommand *command);

/* "-b, --minbytes SIZE" */
char *fc_option_usage(const FcOption *option);
/* What may stand for CLUSTER. */
char *fc_describe_clusters(void);
