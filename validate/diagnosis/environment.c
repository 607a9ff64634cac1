#include "validate/diagnosis/environment.h"

#include "base/scan.h"
#include "validate/diagnosis/variable_names.h"

#define NAME "((?-i:NCCL_\\w{1,80}|CUDA_LAUNCH_BLOCKING))"
#define VALUE "(?:\\\\?\"([^\"\\\\]*)|'([^']*)|((?:[^\\s\"';\\\\,]|,(?!\\w+=))*))"
/* Stands for the value of Kubernetes' "name:" until the "value:" below it. */
#define AWAITED "$"
/* A setting that loses less than this is within the model's error. */
#define LEAST_HARM 0.1

enum {
    MOST_VARIABLES = 512
};

static void set(FcEnvironment *environment, const char *name, char *const *values, FcOrigin origin)
{
    g_autofree char *value = g_strconcat(values[0], values[1], values[2], NULL);
    g_auto(GStrv) fallback = fc_scan("^\\$\\{\\w+:?[-=]([^$}]*)\\}$", value);
    FcSettings *variables = environment->variables;
    const FcSetting *earlier = fc_settings_find(variables, name);
    if (earlier && earlier->origin.file != origin.file && strcmp(earlier->value, value) != 0 &&
        !strchr(earlier->value, '$') && !strchr(value, '$'))
        fc_warn(environment->warnings, "%s is %.40s in %s and %.40s in %s; only the last is judged", name,
                earlier->value, earlier->origin.file, value, origin.file);
    fc_settings_remove(variables, name);
    if (FC_LEN(variables) < MOST_VARIABLES)
        fc_settings_set(variables, name, fallback ? fallback[1] : value, origin);
}

/* Messages advise settings too: "run with NCCL_DEBUG=WARN". */
static bool is_mention(const char *line, const char *at)
{
    const char *start = at - MIN(at - line, 16);
    g_autofree char *before = g_strndup(start, (gsize)(at - start));
    return fc_scan_finds("[\\w${]$|\\b(set|setting|with|without|try|use|using|ignoring|or)\\s+[`'\"]?$",
                         before);
}

static void read_assignments(FcEnvironment *environment, const char *line, const char *start, FcOrigin origin)
{
    const char *comment = line + strspn(line, " \t");
    if (*comment == '#' && !g_str_has_prefix(comment, "#SBATCH"))
        return;
    do
        comment = *comment ? strchr(comment + 1, '#') : NULL;
    while (comment && !g_ascii_isspace(comment[-1]));
    const bool unsets = fc_scan_finds("\\bunset\\s", line);
    const bool is_spaced = fc_scan_finds("^\\s*(setenv|ENV)\\s|\\b(setdefault|putenv|setenv)\\(", line);
    for (const char *at = line; (at = strstr(at, start)) && (!comment || at < comment); at++) {
        g_auto(GStrv) parts =
            fc_scan("^" NAME "(?:[\"']\\]?)?(\\s*=\\s*(?=[\"'])|=|,\\s*|\\s*:\\s+|\\s+|$)" VALUE, at);
        if (!parts || is_mention(line, at))
            continue;
        if (unsets && !strchr(parts[2], '='))
            fc_settings_remove(environment->variables, parts[1]);
        else if (strpbrk(parts[2], "=:") || is_spaced)
            set(environment, parts[1], parts + 3, origin);
        else if (fc_scan_finds("\\bname:", line))
            set(environment, parts[1], (char *[]){AWAITED, "", ""}, origin);
    }
}

bool fc_environment_read(FcEnvironment *environment, const char *line, FcOrigin origin)
{
    const FcSettings *variables = environment->variables;
    const char *report = strstr(line, " set by environment to ");
    if (report) {
        g_auto(GStrv) parts = fc_scan("INFO\\s+" NAME " set by environment to (\\S*?)()()\\.?(?:\\s|$)", line);
        if (parts && g_strcmp0(fc_settings_text(variables, parts[1], NULL), parts[2]) != 0)
            set(environment, parts[1], parts + 2, origin);
    }
    if (report || strstr(line, "NCCL INFO") || strstr(line, "NCCL WARN"))
        return false;
    const FcSetting *last = variables->len > 0 ? fc_settings_at(variables, FC_LEN(variables) - 1) : NULL;
    if (last && strcmp(last->value, AWAITED) == 0 && last->origin.line + 1 == origin.line) {
        g_auto(GStrv) parts = fc_scan("\\bvalue:\\s*" VALUE, line);
        g_autofree char *name = g_strdup(last->name);
        if (parts)
            set(environment, name, parts + 1, origin);
    }
    for (const char *const *start = (const char *const[]){"NCCL_", "CUDA_LAUNCH_BLOCKING", NULL}; *start;
         start++)
        if (strstr(line, *start))
            read_assignments(environment, line, *start, origin);
    last = variables->len > 0 ? fc_settings_at(variables, FC_LEN(variables) - 1) : NULL;
    return (last && last->origin.line == origin.line && last->origin.file == origin.file) ||
           (strpbrk(line, "=#") && fc_scan_finds("^\\s*(#!/|#SBATCH|(export\\s+)?[a-z_]\\w*=)", line));
}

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
        fc_finding_lost_share(finding) < (is_certain ? 0.01 : LEAST_HARM))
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
    g_autoptr(GString) change = g_string_new(NULL);
    for (int32_t nic = named; nic < nics; nic++)
        g_string_append_printf(change, "%s--fault nic-down:nic=%d", change->len ? " " : "", nic);
    g_autofree char *effect = g_strdup_printf("names %d of the node's %d NICs%s", named, nics,
                                              yardstick->is_assumed ? " (assumed)" : "");
    FcFinding *finding = add_setting(findings, "nics-unused", setting, effect);
    fc_finding_set(&finding->remedy, "name every compute NIC in NCCL_IB_HCA, or exclude the others with ^");
    fc_finding_price(finding, yardstick, change->str, setting->name);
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
