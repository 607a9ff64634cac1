#include "cli/options.h"

#include "cli/pricing.h"
#include "cli/request.h"
#include "topologies/spec_open.h"
#include "traces/llm/step.h"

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

const char *const fc_option_group_titles[] = {"Options",      "The parts",   "The collective",
                                              "The workload", "The cluster", "Output"};

static void add_group(GArray *list, const FcCommand *command, FcOptionGroup group)
{
    static const FcOption trace[] = {
        {"trace", 0, "FILE|FOLDER", "A profiler or Chakra trace, an NCCL log, a SimAI workload, or our text"},
        {0}};
    if (group == FC_OPTIONS_OWN)
        add_options(list, command->options);
    if (group == FC_OPTIONS_PARTS && command->takes_prices)
        add_options(list, fc_pricing_options);
    if (group == FC_OPTIONS_COLLECTIVE && command->takes_collective)
        add_options(list, fc_request_options);
    if (group == FC_OPTIONS_WORKLOAD && command->takes_workload) {
        add_options(list, trace);
        add_spec_options(list, fc_step_options);
    }
    if (group == FC_OPTIONS_CLUSTER && command->takes_cluster) {
        add_spec_options(list, fc_spec_options);
        add_options(list, repeatable_options);
    }
    if (group == FC_OPTIONS_OUTPUT)
        add_options(list, output_options);
}

GArray *fc_command_group(const FcCommand *command, FcOptionGroup group)
{
    GArray *list = FC_ARRAY_OF(FcOption);
    add_group(list, command, group);
    return list;
}

GArray *fc_command_options(const FcCommand *command)
{
    GArray *list = FC_ARRAY_OF(FcOption);
    for (FcOptionGroup group = FC_OPTIONS_OWN; group < FC_OPTION_GROUPS; group++)
        add_group(list, command, group);
    return list;
}

char *fc_option_usage(const FcOption *option)
{
    return g_strdup_printf("%s--%s %s", option->letter ? (char[]){'-', option->letter, ',', ' ', '\0'} : "",
                           option->name, option->value_name ? option->value_name : "");
}

char *fc_describe_clusters(void)
{
    g_auto(GStrv) names = fc_spec_ready_names();
    g_autofree char *ready = g_strjoinv(", ", names);
    return g_strdup_printf("CLUSTER is cluster XML, NCCL topology XML, inventories (what nvidia-smi, "
                           "ibnetdiscover and the like print:\n"
                           "files or a folder), or one of %s.\nOptions override it, and work without it.\n",
                           ready);
}
