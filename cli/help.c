#include "cli/help.h"

void fc_help_program(GString *text)
{
    g_string_append(text, "fabricast predicts " FC_PURPOSE
                          ", and plans them.\n\nUsage: fabricast COMMAND [CLUSTER] [options]\n\n");
    for (size_t i = 0; fabricast_command_at(i); i++)
        g_string_append_printf(text, "  %-9s %s\n", fabricast_command_at(i)->name,
                               fabricast_command_at(i)->summary);
    g_string_append(
        text,
        "\nTry `fabricast plan superpod-4096`, or `fabricast COMMAND --help` for options and examples.\n");
}

void fc_help_command(GString *text, const FabricastCommand *command)
{
    g_string_append_printf(text, "Usage: fabricast %s %s [options]\n\n%s\n\nExamples:\n%s", command->name,
                           command->operand_name, command->summary, command->examples);
    for (const FabricastOptionGroup *const *group = command->groups; *group; group++) {
        if (*(*group)->options)
            g_string_append_printf(text, "\n%s:\n%s", (*group)->title, (*group)->remark);
        for (const FabricastOption *const *option = (*group)->options; *option; option++) {
            g_autofree char *usage = fc_option_usage(*option);
            g_string_append_printf(text, "  %-25s %s\n", usage, (*option)->help);
        }
    }
}

char *fc_option_usage(const FabricastOption *option)
{
    return g_strdup_printf("%s--%s %s", option->letter ? (char[]){'-', option->letter, ',', ' ', '\0'} : "",
                           option->name, option->value_name ? option->value_name : "");
}
