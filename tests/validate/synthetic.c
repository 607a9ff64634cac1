#include "tests/validate/synthetic.h"

#include "validate/readers/identify.h"

const char *synthetic_run(const char *name, const char *program, int32_t nodes, const char *options)
{
    json_t *sim = answer("sim --node h100 --nodes %d --collective %s -b 1K -e 4G -f 4 %s", nodes,
                         fc_collective_names[fc_program_collective(program)], options);
    const int32_t groups = json_object_get(sim, "groups") ? (int32_t)number(sim, "groups") : 1;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "# Collective test starting: %s_perf\n# nThread 1 nGpus 1 minBytes 1024\n", program);
    for (int32_t rank = 0; rank < 8 * nodes; rank++)
        g_string_append_printf(text,
                               "#  Rank %2d Group %2d Pid 7 on n%d device %d [0x1b] NVIDIA H100 80GB HBM3\n",
                               rank, rank % groups, rank / 8, rank % 8);
    for (size_t i = 0; i < json_array_size(field(sim, "results")); i++) {
        json_t *result = json_array_get(field(sim, "results"), i);
        g_string_append_printf(text, "%12.0f %12.0f float sum -1 %.2f %.2f %.2f 0\n", number(result, "bytes"),
                               number(result, "bytes") / 4, number(result, "time_us"),
                               number(result, "algbw_gbs"), number(result, "busbw_gbs"));
    }
    g_string_append(text, "# Avg bus bandwidth    : 1\n");
    return scratch_file(name, text->str);
}

static void release_json(gpointer json)
{
    json_decref(json);
}

json_t *printed_json(int32_t status, const char *command)
{
    const ShellRun run = shell_run("fabricast %s --json", command);
    ck_assert_msg(run.status == status, "%s: status %d: %.900s", command, run.status, run.err);
    json_t *root = keep(json_loads(run.out, 0, NULL), release_json);
    ck_assert_msg(root, "%s printed no JSON", command);
    return root;
}
