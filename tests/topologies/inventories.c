#include "tests/topologies/inventories.h"

static const char *kept(GString *text)
{
    return keep(g_string_free(text, FALSE), g_free);
}

const char *smi_query(const char *gpu_name, int32_t gpus, const char *cluster_uuid, int32_t clique)
{
    GString *text = g_string_new("\n==============NVSMI LOG==============\n\n");
    g_string_append_printf(text, "Attached GPUs                             : %d\n", gpus);
    for (int32_t gpu = 0; gpu < gpus; gpu++)
        g_string_append_printf(text,
                               "GPU 00000000:%02X:00.0\n"
                               "    Product Name                          : %s\n"
                               "    PCI\n"
                               "        GPU Link Info\n"
                               "            PCIe Generation\n"
                               "                Max                       : 5\n"
                               "                Current                   : 1\n"
                               "            Link Width\n"
                               "                Max                       : 16x\n"
                               "                Current                   : 16x\n"
                               "    Fabric\n"
                               "        State                             : Completed\n"
                               "        Status                            : Success\n"
                               "        CliqueId                          : %d\n"
                               "        ClusterUUID                       : %s\n\n",
                               16 + gpu, gpu_name, clique, cluster_uuid);
    return kept(text);
}

const char *smi_nvlinks(int32_t gpu, int32_t down)
{
    GString *text = g_string_new(NULL);
    for (int32_t i = 0; i < 8; i++) {
        g_string_append_printf(text, "GPU %d: NVIDIA H100 80GB HBM3 (UUID: GPU-0000000%d)\n", i, i);
        for (int32_t link = 0; link < 18; link++)
            g_string_append_printf(text, "\t Link %d: %s\n", link,
                                   i == gpu && link < down ? "<inactive>" : "26.562 GB/s");
    }
    return kept(text);
}

const char *ibstat_of(int32_t nic, int32_t gbps)
{
    GString *text = g_string_new(NULL);
    for (int32_t i = 0; i < 8; i++) {
        const bool is_down = i == nic && gbps == 0;
        g_string_append_printf(
            text,
            "CA 'mlx5_%d'\n\tCA type: MT4129\n\tNumber of ports: 1\n\tPort 1:\n\t\tState: %s\n"
            "\t\tPhysical state: %s\n\t\tRate: %d\n\t\tLink layer: InfiniBand\n",
            i, is_down ? "Down" : "Active", is_down ? "Polling" : "LinkUp",
            i != nic  ? 400
            : is_down ? 10
                      : gbps);
    }
    return kept(text);
}

const char *matrix_of(const char *options)
{
    const ShellRun run = shell_run("fabricast topo %s --matrix", options);
    ck_assert_msg(run.status == 0, "%s", run.err);
    return run.out;
}

const char *with_prefix(const char *text, const char *prefix)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    GString *result = g_string_new(NULL);
    for (char **line = lines; *line && (**line || line[1]); line++)
        g_string_append_printf(result, "%s%s\n", prefix, *line);
    return kept(result);
}

json_t *only_trouble(const char *cause, const char *arguments)
{
    json_t *list = field(answer("topo %s", arguments), "trouble");
    ck_assert_msg(json_array_size(list) == 1, "%s: %.900s", arguments,
                  (const char *)keep(json_dumps(list, 0), free));
    ck_assert_str_eq(string(list, "0.cause"), cause);
    return json_array_get(list, 0);
}
