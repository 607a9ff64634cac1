#include "cli/help.h"

void fc_help_program(GString *text)
{
    g_string_append(text, "fabricast predicts " FC_PURPOSE
                          ", and plans them.\n\nUsage: fabricast COMMAND [CLUSTER] [options]\n\n");
    for (const FcCommand *const *command = fc_commands; *command; command++)
        g_string_append_printf(text, "  %-9s %s\n", (*command)->name, (*command)->summary);
    g_string_append(
        text,
        "\nTry `fabricast plan superpod-4096`, or `fabricast COMMAND --help` for options and examples.\n");
}

void fc_help_command(GString *text, const FcCommand *command)
{
    g_string_append_printf(text, "Usage: fabricast %s %s [options]\n\n%s\n\nExamples:\n%s", command->name,
                           command->operand_name, command->summary, command->examples);
    for (FcOptionGroup group = FC_OPTIONS_OWN; group < FC_OPTION_GROUPS; group++) {
        g_autoptr(GArray) options = fc_command_group(command, group);
        g_autofree char *remark = group == FC_OPTIONS_CLUSTER ? fc_describe_clusters() : g_strdup("");
        if (options->len > 0)
            g_string_append_printf(text, "\n%s:\n%s", fc_option_group_titles[group], remark);
        for (int32_t i = 0; i < FC_LEN(options); i++) {
            g_autofree char *usage = fc_option_usage(&FC_ITEMS(options, FcOption)[i]);
            g_string_append_printf(text, "  %-25s %s\n", usage, FC_ITEMS(options, FcOption)[i].help);
        }
    }
}
