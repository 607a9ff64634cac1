#include "cli/help.h"

#include "cli/pricing.h"
#include "cli/request.h"
#include "traces/llm/step.h"

#define PURPOSE "how fast GPU collectives and training steps run on a cluster"

static const FcOption output_options[] = {
    {"json", 0, NULL, "Print one JSON object"},
    {"csv", 0, NULL, "Print the table as CSV"},
    {"help", 'h', NULL, "Print this help"},
    {0},
};

static const FcOption repeatable_options[] = {
    {"fault", 0, "KIND[:K=V,..]", "A fault, such as nic-slow:node=3,nic=0,gbps=100; repeatable"},
    {"set", 0, "NAME=VALUE", "One model parameter, such as gpu.h100.copy_gbs=20; repeatable"},
    {"env", 0, "NAME=VALUE", "An NCCL variable, such as NCCL_MAX_NCHANNELS=8; repeatable"},
    {0},
};

static void add_options(GArray *list, const FcOption *options)
{
    for (; options->name; options++)
        g_array_append_val(list, *options);
}

static void add_spec_options(GArray *list, const FcSpecOption *options)
{
    for (; options->name; options++)
        g_array_append_vals(list, &(FcOption){options->name, 0, options->value_name, options->help}, 1);
}

typedef enum {
    OWN,
    PARTS,
    COLLECTIVE,
    WORKLOAD,
    CLUSTER,
    OUTPUT,
    GROUPS
} Group;

static const char *const titles[] = {"Options",      "The parts",   "The collective",
                                     "The workload", "The cluster", "Output"};

static void add_group(GArray *list, const FcCommand *command, Group group)
{
    static const FcOption trace[] = {
        {"trace", 0, "FILE|FOLDER", "A profiler or Chakra trace, an NCCL log, a SimAI workload, or our text"},
        {0}};
    if (group == OWN)
        add_options(list, command->options);
    if (group == PARTS && command->takes_prices)
        add_options(list, fc_pricing_options);
    if (group == COLLECTIVE && command->takes_collective)
        add_options(list, fc_request_options);
    if (group == WORKLOAD && command->takes_workload) {
        add_options(list, trace);
        add_spec_options(list, fc_step_options);
    }
    if (group == CLUSTER && command->takes_cluster) {
        add_spec_options(list, fc_spec_options);
        add_options(list, repeatable_options);
    }
    if (group == OUTPUT)
        add_options(list, output_options);
}

static GArray *group_of(const FcCommand *command, Group group)
{
    GArray *list = FC_ARRAY_OF(FcOption);
    add_group(list, command, group);
    return list;
}

GArray *fc_command_options(const FcCommand *command)
{
    GArray *list = FC_ARRAY_OF(FcOption);
    for (Group group = OWN; group < GROUPS; group++)
        add_group(list, command, group);
    return list;
}

static char *usage_of(const FcOption *option)
{
    return g_strdup_printf("%s--%s %s", option->letter ? (char[]){'-', option->letter, ',', ' ', '\0'} : "",
                           option->name, option->value_name ? option->value_name : "");
}

static char *describe_clusters(void)
{
    g_auto(GStrv) names = fc_spec_ready_names();
    g_autofree char *ready = g_strjoinv(", ", names);
    return g_strdup_printf("CLUSTER is cluster XML, NCCL topology XML, inventories (what nvidia-smi, "
                           "ibnetdiscover and the like print:\n"
                           "files or a folder), or one of %s.\nOptions override it, and work without it.\n",
                           ready);
}

void fc_help_program(GString *text)
{
    g_string_append(text, "fabricast predicts " PURPOSE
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
    for (Group group = OWN; group < GROUPS; group++) {
        g_autoptr(GArray) options = group_of(command, group);
        g_autofree char *remark = group == CLUSTER ? describe_clusters() : g_strdup("");
        if (options->len > 0)
            g_string_append_printf(text, "\n%s:\n%s", titles[group], remark);
        for (int32_t i = 0; i < FC_LEN(options); i++) {
            g_autofree char *usage = usage_of(&FC_ITEMS(options, FcOption)[i]);
            g_string_append_printf(text, "  %-25s %s\n", usage, FC_ITEMS(options, FcOption)[i].help);
        }
    }
}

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

static void append_roff_options(GString *text, const FcCommand *command, Group group)
{
    g_autoptr(GArray) options = group_of(command, group);
    for (int32_t i = 0; i < FC_LEN(options); i++) {
        g_autofree char *usage = usage_of(&FC_ITEMS(options, FcOption)[i]);
        append_roff(text, ".TP\n.B ", usage);
        append_roff(text, "", FC_ITEMS(options, FcOption)[i].help);
    }
}

static void append_roff_command(GString *text, const FcCommand *command)
{
    g_autoptr(GString) summary = g_string_new(command->summary);
    for (Group group = PARTS; group < OUTPUT; group++) {
        g_autoptr(GArray) options = group_of(command, group);
        g_autofree char *title = g_ascii_strup(titles[group], -1);
        if (options->len > 0)
            g_string_append_printf(
                summary, "%s%s", strchr(summary->str, '\n') ? ", " : "\nIt also takes the options of ", title);
    }
    g_string_append(summary, strchr(summary->str, '\n') ? "." : "");
    g_string_append_printf(text, ".SS %s %s\n", command->name, command->operand_name);
    append_roff(text, "", summary->str);
    append_roff(text, ".PP\n.EX\n", command->examples);
    g_string_append(text, ".EE\n");
    append_roff_options(text, command, OWN);
}

void fc_help_manual(GString *text)
{
    g_string_append(text, ".TH FABRICAST 1 \"\" \"fabricast " FC_VERSION
                          "\"\n.nh\n.ad l\n.SH NAME\nfabricast \\- predict " PURPOSE "\n"
                          ".SH SYNOPSIS\n.B fabricast\n.IR COMMAND \" [\" CLUSTER \"] [\" options ]\n.br\n.B "
                          "fabricast \\-\\-version\n"
                          ".SH DESCRIPTION\n.B fabricast\nsimulates NCCL's collectives and whole training "
                          "steps on a cluster that you describe, "
                          "finds the cheapest schedule and fabric, runs a schedule for real, and says why a "
                          "real cluster is slower.\n"
                          "Results go to standard output, and warnings to standard error.\nDefaults stand in "
                          "parentheses.\n.SH COMMANDS\n");
    for (const FcCommand *const *command = fc_commands; *command; command++)
        append_roff_command(text, *command);
    const FcCommand all = {
        .takes_cluster = true, .takes_collective = true, .takes_workload = true, .takes_prices = true};
    for (Group group = PARTS; group < GROUPS; group++) {
        g_autofree char *title = g_ascii_strup(titles[group], -1);
        g_autofree char *remark = describe_clusters();
        g_string_append_printf(text, ".SH %s\n", title);
        if (group == CLUSTER)
            append_roff(text, "", remark);
        append_roff_options(text, &all, group);
    }
    g_string_append(
        text,
        ".SH EXIT STATUS\n.TP\n0\nDone.\n.TP\n1\nThe check that was asked for failed: a wrong plan, a wrong "
        "result, a shortfall.\n"
        ".TP\n2\nBad usage or input.\n.TP\n3\nA run failed: a peer died, a device is missing, or a file could "
        "not be written.\n"
        ".SH ENVIRONMENT\n.TP\n.B RANK, WORLD_SIZE, MASTER_ADDR, MASTER_PORT\nMake\n.B run\none rank of a job, "
        "as the variables "
        "of srun and mpirun do.\n.TP\n.B FABRICAST_JOB_KEY\nIf it is set, the ranks of a job must share it.\n"
        ".SH SEE ALSO\nThe manual, in\n.I share/doc/fabricast\nunder the prefix that the program was installed "
        "to.\n");
}
