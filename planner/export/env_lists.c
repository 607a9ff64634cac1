#include "planner/export/env_lists.h"

#include "base/names.h"
#include "planner/nccl/choice.h"

enum {
    FIRST_RELEASE_WITH_CLAUSES = 24 /* as in "allreduce:ring" */
};

/* Where NCCL allows it, the list holds for this collective alone. */
static void set_list(const FcPlanner *planner, FcSettings *variables, const char *name, uint32_t set,
                     const char *const *names)
{
    const FcCluster *cluster = planner->job->cluster;
    const char *earlier = fc_settings_text(cluster->spec->variables, name, "");
    g_autoptr(GString) text = g_string_new(NULL);
    if (cluster->env.release >= FIRST_RELEASE_WITH_CLAUSES)
        g_string_printf(text, "%s%s%s:", earlier, *earlier ? ";" : "",
                        fc_collective_names[planner->collective]);
    for (int32_t i = 0; names[i]; i++)
        if (set & FC_BIT(i))
            g_string_append_printf(text, "%s,", names[i]);
    fc_settings_set(variables, name, g_string_truncate(text, text->len - 1)->str, FC_COMMAND_LINE);
}

void fc_set_algorithm_list(const FcPlanner *planner, uint32_t algorithms, FcSettings *variables)
{
    set_list(planner, variables, "NCCL_ALGO", algorithms | FC_BIT(FC_RING), fc_algorithm_names());
}

/* Without Simple, a call larger than those simulated would run at a fraction of its speed. */
void fc_set_protocol_list(const FcPlanner *planner, uint32_t protocols, FcSettings *variables)
{
    set_list(planner, variables, "NCCL_PROTO",
             (protocols & FC_BIT(FC_PROTOCOL_LL)) | FC_BIT(FC_PROTOCOL_SIMPLE), fc_protocol_names);
}

static bool is_nccls_word(const char *word)
{
    const int32_t algorithm = fc_names_find(fc_algorithm_names(), word);
    const int32_t collective = fc_names_find(fc_nccl_collective_names, word);
    return (algorithm >= 0 && fc_algorithm_nccl_number((FcAlgorithmId)algorithm) != FC_NONE) ||
           fc_names_find(fc_protocol_names, word) >= 0 ||
           (collective >= 0 && !fc_collective_is_p2p((FcCollective)collective));
}

/* Our reader forgives spellings that NCCL's does not. */
static bool check_spelling(const FcSetting *list, int32_t release, GError **error)
{
    if (!list)
        return true;
    if (release < FIRST_RELEASE_WITH_CLAUSES && strpbrk(list->value, ":;"))
        return fc_setting_fail(list, error,
                               "names a collective, which NCCL reads only from 2.24; give one plain list");
    g_auto(GStrv) words = g_strsplit_set(list->value, ",;:^", -1);
    for (char **word = words; *word; word++)
        if (**word && (strpbrk(*word, "_- \t") || !is_nccls_word(*word)))
            return fc_setting_fail(list, error,
                                   "has \"%s\", which NCCL does not read; write it like Ring,NVLSTree", *word);
    return true;
}

bool fc_check_described_lists(const FcNcclEnv *env, GError **error)
{
    for (FcCollective collective = FC_ALLREDUCE; !fc_collective_is_p2p(collective); collective++) {
        FcLimits limits = {0};
        if (!fc_limits_read(&limits, collective, env->algorithms, env->protocols, error))
            return false;
        if (limits.algorithms && !(limits.algorithms & FC_BIT(FC_RING)))
            return fc_setting_fail(
                env->algorithms, error,
                "is not exported, since NCCL ends a job at a call that only ring can run; add "
                "ring to each list, or use --emit tuner");
        if (limits.protocols & FC_BIT(FC_PROTOCOL_LL128))
            return fc_setting_fail(
                env->protocols, error,
                "is not exported, since it switches off NCCL's check that LL128 is safe; leave it "
                "out, or exclude LL128");
    }
    return check_spelling(env->algorithms, env->release, error) &&
           check_spelling(env->protocols, env->release, error);
}
