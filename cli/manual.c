#include "cli/manual.h"

#include <string.h>

#include "cli/help.h"

static void append_roff(GString *text, const char *request, const char *plain)
{
    g_autoptr(GString) escaped = g_string_new(plain);
    g_string_replace(escaped, "\\", "\\e", 0);
    g_string_replace(escaped, "-", "\\-", 0);
    g_string_replace(escaped, "'", "\\(aq", 0);
    g_string_replace(escaped, "`", "\\(ga", 0);
    g_string_replace(escaped, "\n.", "\n\\&.", 0);
    g_string_append_printf(text, "%s\\&%s\n", request, g_strchomp(escaped->str));
}

static void append_roff_options(GString *text, const FabricastOptionGroup *group)
{
    for (const FabricastOption *const *option = group->options; *option; option++) {
        g_autofree char *usage = fc_option_usage(*option);
        append_roff(text, ".TP\n.B ", usage);
        append_roff(text, "", (*option)->help);
    }
}

/* The groups that commands share are told once, in the order in which "compare", which takes all of them, has
 * them. */
static void append_roff_groups(GString *text)
{
    for (const FabricastOptionGroup *const *group = fabricast_command_named("compare")->groups + 1; *group;
         group++) {
        g_autofree char *title = g_ascii_strup((*group)->title, -1);
        g_string_append_printf(text, ".SH %s\n", title);
        if (*(*group)->remark)
            append_roff(text, "", (*group)->remark);
        append_roff_options(text, *group);
    }
}

static void append_roff_command(GString *text, const FabricastCommand *command)
{
    g_autoptr(GString) summary = g_string_new(command->summary);
    for (const FabricastOptionGroup *const *group = command->groups + 1; group[1]; group++) {
        g_autofree char *title = g_ascii_strup((*group)->title, -1);
        g_string_append_printf(summary, "%s%s",
                               strchr(summary->str, '\n') ? ", " : "\nIt also takes the options of ", title);
    }
    g_string_append(summary, strchr(summary->str, '\n') ? "." : "");
    g_string_append_printf(text, ".SS %s %s\n", command->name, command->operand_name);
    append_roff(text, "", summary->str);
    append_roff(text, ".PP\n.EX\n", command->examples);
    g_string_append(text, ".EE\n");
    append_roff_options(text, command->groups[0]);
}

void fc_manual(GString *text)
{
    g_string_append(text, ".TH FABRICAST 1 \"\" \"fabricast " FABRICAST_VERSION
                          "\"\n.nh\n.ad l\n.SH NAME\nfabricast \\- predict " FC_PURPOSE "\n"
                          ".SH SYNOPSIS\n.B fabricast\n.IR COMMAND \" [\" CLUSTER \"] [\" options ]\n.br\n.B "
                          "fabricast \\-\\-version\n"
                          ".SH DESCRIPTION\n.B fabricast\nsimulates NCCL's collectives and whole training "
                          "steps on a cluster that you describe, "
                          "finds the cheapest schedule and fabric, runs a schedule for real, and says why a "
                          "real cluster is slower.\n"
                          "Results go to standard output, and warnings to standard error.\nDefaults stand in "
                          "parentheses.\n.SH COMMANDS\n");
    for (size_t i = 0; fabricast_command_at(i); i++)
        append_roff_command(text, fabricast_command_at(i));
    append_roff_groups(text);
    g_string_append(
        text,
        ".SH EXIT STATUS\n.TP\n0\nDone.\n.TP\n1\nThe check that was asked for failed: a wrong plan, a wrong "
        "result, a shortfall.\n"
        ".TP\n2\nBad usage or input.\n.TP\n3\nA run failed: a peer died, a device is missing, or a file could "
        "not be written.\n"
        ".SH ENVIRONMENT\n.TP\n.B RANK, WORLD_SIZE, MASTER_ADDR, MASTER_PORT\nMake\n.B run\none rank of a job, "
        "as the variables "
        "of srun and mpirun do.\n.TP\n.B FABRICAST_JOB_KEY\nA secret that the ranks of a job must share. "
        "Without it, ranks that listen beyond loopback take one from\n.I ~/.fabricast-job-key\nand make that "
        "file on first use.\n"
        ".SH SEE ALSO\nThe manual, in\n.I share/doc/fabricast\nunder the prefix that the program was installed "
        "to.\n");
}
