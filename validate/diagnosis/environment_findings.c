#include "validate/diagnosis/environment_findings.h"

#include "base/scan.h"
#include "validate/diagnosis/variable_names.h"

/* A setting that loses less than this is within the model's error. */
#define MIN_HARM 0.1

typedef struct {
    const char *name;
    const char *values; /* a pattern */
    const char *cause;
    const char *change; /* that stands for it in the model, or NULL */
    const char *effect;
    bool is_of_network;
} Harm;

#define ON "^[1-9]"
#define OFF "^0$"

static const Harm harms[] = {
    {"NCCL_IB_DISABLE", ON, "tcp-fallback", "--fault tcp-fallback", "sends traffic between nodes over sockets",
     true},
    {"NCCL_NET", "^Socket$", "tcp-fallback", "--fault tcp-fallback", "sends traffic between nodes over sockets",
     true},
    {"NCCL_NET_GDR_LEVEL", "^(0|LOC)$", "gdr-off", "--fault gdr-off", "switches GPUDirect RDMA off", true},
    {"NCCL_IB_CUDA_SUPPORT", OFF, "gdr-off", "--fault gdr-off", "switches GPUDirect RDMA off in old releases",
     true},
    {"NCCL_P2P_DISABLE", ON, "nvlink-off", "--env NCCL_P2P_LEVEL=LOC", "keeps GPUs from NVLink and peer access",
     false},
    {"NCCL_P2P_LEVEL", "^(0|LOC)$", "nvlink-off", "--env NCCL_P2P_LEVEL=LOC",
     "keeps GPUs from NVLink and peer access", false},
    {"NCCL_NVLS_ENABLE", OFF, "nvls-off", "--fault nvls-off", "switches reduction in NVSwitch off", false},
    {"NCCL_MNNVL_ENABLE", OFF, "mnnvl-off", "--env NCCL_MNNVL_ENABLE=0", "switches NVLink between nodes off",
     false},
    {"NCCL_IB_ADAPTIVE_ROUTING", OFF, "harmful-setting", "--routing static", "pins each connection to one path",
     true},
    {"NCCL_IB_PCI_RELAXED_ORDERING", OFF, "harmful-setting", NULL,
     "makes the NIC's writes to the GPU wait for each other", true},
    {"NCCL_SOCKET_IFNAME", "^=?(lo|docker0?)$", "harmful-setting", NULL,
     "names an interface that reaches no other node", true},
    {"NCCL_CHECK_POINTERS", ON, "harmful-setting", NULL,
     "checks each call's buffers, and is meant for debugging", false},
    {"NCCL_DEBUG", "^TRACE$", "harmful-setting", NULL, "logs every call, and is meant for debugging", false},
    {"CUDA_LAUNCH_BLOCKING", ON, "harmful-setting", NULL, "waits for every kernel, so that nothing overlaps",
     false},
};

static FcFinding *add_setting(GPtrArray *findings, const char *cause, const FcSetting *setting,
                              const char *effect)
{
    FcFinding *finding =
        fc_findings_add(findings, cause, g_strdup_printf("%s:%d", setting->origin.file, setting->origin.line),
                        "%s=%s %s", setting->name, setting->value, effect);
    fc_finding_set(&finding->remedy, "unset %s", setting->name);
    return finding;
}

/* A setting whose harm is certain stands on an assumed cluster, whatever it would cost there. */
static void drop_if_harmless(GPtrArray *findings, const FcFinding *finding, bool is_certain,
                             const FcYardstick *yardstick)
{
    if (!(is_certain && yardstick->is_assumed) &&
        fc_finding_lost_share(finding) < (is_certain ? 0.01 : MIN_HARM))
        g_ptr_array_remove_index(findings, findings->len - 1);
}

static void add_harm(const Harm *harm, const FcSetting *setting, const FcYardstick *yardstick,
                     GPtrArray *findings)
{
    const FcJob *job = yardstick->job;
    /* A plugin drives other networks, and needs no verbs. */
    const bool is_moot = job->island_count == 1 || job->cluster->net == FC_NET_TCP ||
                         (g_str_has_prefix(harm->name, "NCCL_IB_") && !fc_cluster_has_verbs(job->cluster));
    if (harm->is_of_network && is_moot)
        return;
    FcFinding *shown =
        strcmp(harm->cause, "harmful-setting") == 0 ? NULL : fc_findings_find(findings, harm->cause);
    if (shown) {
        g_string_append_printf(shown->evidence, "; %s:%d sets %s=%s", setting->origin.file,
                               setting->origin.line, setting->name, setting->value);
        fc_finding_set(&shown->remedy, "unset %s", setting->name);
        return;
    }
    FcFinding *finding = add_setting(findings, harm->cause, setting, harm->effect);
    if (!harm->change) {
        fc_finding_set(&finding->cost, "not modelled; time a run without it");
        return;
    }
    fc_finding_price(finding, yardstick, harm->change, harm->name);
    drop_if_harmless(findings, finding, true, yardstick);
}

/* A name without its number, such as "mlx5", may stand for any count of adapters. */
static void judge_adapters(const FcSetting *setting, const FcYardstick *yardstick, GPtrArray *findings)
{
    const FcJob *job = yardstick->job;
    if (job->island_count == 1 || !fc_cluster_has_verbs(job->cluster) ||
        !fc_scan_finds("^=?(\\w+_\\d+(:\\d+)?(,|$))+$", setting->value))
        return;
    int32_t named = 1;
    for (const char *comma = setting->value; (comma = strchr(comma + 1, ',')) && comma[1];)
        named++;
    const int32_t nics = fc_job_type(job, 0)->nic_count;
    if (named >= nics || (yardstick->is_assumed && named > 1))
        return;
    g_autofree char *change = fc_change_to_fewer_nics(nics, named, FC_NONE);
    g_autofree char *effect = g_strdup_printf("names %d of the node's %d NICs%s", named, nics,
                                              yardstick->is_assumed ? " (assumed)" : "");
    FcFinding *finding = add_setting(findings, "nics-unused", setting, effect);
    fc_finding_set(&finding->remedy, "name every compute NIC in NCCL_IB_HCA, or exclude the others with ^");
    fc_finding_price(finding, yardstick, change, setting->name);
    drop_if_harmless(findings, finding, true, yardstick);
}

static void judge(const FcSetting *setting, const FcYardstick *yardstick, GPtrArray *findings)
{
    g_autofree char *remedy =
        g_str_has_prefix(setting->name, "NCCL_") ? fc_why_not_a_variable(setting->name) : NULL;
    if (remedy) {
        FcFinding *finding =
            add_setting(findings, "unknown-variable", setting, "has no effect: NCCL has no such variable");
        finding->certainty = FC_HARMLESS;
        fc_finding_set(&finding->cost, "none, but what it was meant to do is not done");
        fc_finding_set(&finding->remedy, "%s", remedy);
        return;
    }
    for (const Harm *harm = harms; harm < harms + FC_COUNT(harms); harm++)
        if (strcmp(setting->name, harm->name) == 0 && fc_scan_finds(harm->values, setting->value)) {
            add_harm(harm, setting, yardstick, findings);
            return;
        }
    if (strcmp(setting->name, "NCCL_IB_HCA") == 0) {
        judge_adapters(setting, yardstick, findings);
    } else if (g_strv_contains(fc_modelled_variables, setting->name) &&
               fc_scan_finds("^[\\w^,:;]+$", setting->value)) {
        g_autofree char *change = g_strdup_printf("--env %s=%s", setting->name, setting->value);
        FcFinding *finding =
            add_setting(findings, "harmful-setting", setting, "overrides NCCL's own, better choice");
        fc_finding_price(finding, yardstick, change, setting->name);
        drop_if_harmless(findings, finding, false, yardstick);
    }
}

void fc_environment_judge(const FcSettings *variables, const FcYardstick *yardstick, GPtrArray *findings)
{
    for (int32_t i = 0; i < FC_LEN(variables); i++)
        judge(fc_settings_at(variables, i), yardstick, findings);
}
