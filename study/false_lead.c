#include "study/false_lead.h"

#include "study/verdict.h"

/* A smaller difference in throughput is not worth a setting. */
#define MIN_LEAD 0.01

/* What a site might set, the plainest first. None takes ring away or forces LL128, since either can end a job.
 * The last stands for the schedules of the planner. */
static const char *const remedies[] = {
    "NCCL_MIN_NCHANNELS=32",
    "NCCL_NVLS_ENABLE=0",
    "NCCL_COLLNET_ENABLE=0",
    "NCCL_ALGO=Ring",
    "NCCL_PROTO=Simple",
    "NCCL_MIN_NCHANNELS=32 NCCL_ALGO=Ring",
    "NCCL_MIN_NCHANNELS=32 NCCL_PROTO=Simple",
    "NCCL_MAX_NCHANNELS=8",
    "NCCL_MNNVL_ENABLE=0",
    "--algo best",
};

static bool is_planner(int32_t remedy)
{
    return remedy == FC_COUNT(remedies) - 1;
}

static const FcProbe *add_probe(GPtrArray *probes, FcDesign *design, int32_t remedy)
{
    FcProbe *probe = fc_probes_add(probes, design);
    g_auto(GStrv) variables = g_strsplit(is_planner(remedy) ? "" : remedies[remedy], " ", -1);
    for (char **variable = variables; *variable; variable++)
        fc_settings_assign(probe->change.variables, *variable, "", NULL);
    if (is_planner(remedy))
        fc_settings_set(probe->change.settings, "algo", "best", FC_OPTION);
    return probe;
}

/* The design's point under a remedy, which is kept for the next to ask; without work if it cannot run so. */
static bool time_remedy(const FcStudy *study, FcDesign *design, int32_t remedy, FcDesignPoint *point,
                        GError **error)
{
    g_array_set_size(design->remedied, FC_COUNT(remedies));
    FcDesignPoint *kept = &FC_ITEMS(design->remedied, FcDesignPoint)[remedy];
    if (kept->time_s == 0) {
        g_autoptr(GPtrArray) probes = fc_probes_new();
        const FcProbe *probe = add_probe(probes, design, remedy);
        if (!fc_study_probe(study, probes, "trying NCCL's settings", error))
            return false;
        *kept =
            probe->timing ? fc_design_point_with(design->point, probe->timing) : (FcDesignPoint){.time_s = 1};
    }
    *point = *kept;
    return true;
}

/* Whether `point` has closed nearly all of a gap: to within the least lead, and at least half of it. */
static bool keeps_up(const FcDesignPoint *point, double throughput, double gap)
{
    return fc_design_point_throughput(point) * (1 + MIN(MIN_LEAD, gap / 2)) >= throughput;
}

/* The first remedy from `remedy` on under which the design reaches the throughput, or FC_NONE. */
static bool find_remedy(const FcStudy *study, FcDesign *design, double throughput, int32_t *remedy,
                        FcDesignPoint *point, GError **error)
{
    const double gap = throughput / fc_design_point_throughput(&design->point) - 1;
    for (; *remedy < FC_COUNT(remedies); ++*remedy) {
        if (!time_remedy(study, design, *remedy, point, error))
            return false;
        if (keeps_up(point, throughput, gap))
            return true;
    }
    *remedy = FC_NONE;
    return true;
}

static bool leads(const FcDesignPoint *point, const FcDesignPoint *other)
{
    const double lead = fc_design_point_throughput(point) / fc_design_point_throughput(other) - 1;
    return lead > MIN_LEAD || (lead > 0 && !fc_design_points_tie(point, other));
}

/* Of each equipment that is better than the design's, the fastest design; the fastest of those first. */
static GPtrArray *list_betters(const FcStudy *study, const FcDesign *design)
{
    GPtrArray *betters = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(study->designs); i++) {
        FcDesign *other = fc_study_design(study, i);
        if (other->lacks_memory || other->false_lead.better || strcmp(other->work_key, design->work_key) != 0 ||
            !fc_equipment_is_lesser(&design->equipment, &other->equipment))
            continue;
        int32_t place = 0;
        while (place < FC_LEN(betters) &&
               fc_design_point_throughput(&((FcDesign *)betters->pdata[place])->point) >=
                   fc_design_point_throughput(&other->point))
            place++;
        g_ptr_array_insert(betters, place, other);
    }
    for (int32_t i = 0; i < FC_LEN(betters); i++)
        for (int32_t j = FC_LEN(betters) - 1; j > i; j--)
            if (fc_equipment_is_same(&((FcDesign *)betters->pdata[i])->equipment,
                                     &((FcDesign *)betters->pdata[j])->equipment))
                g_ptr_array_remove_index(betters, (guint)j);
    return betters;
}

/* The lesser design gets the setting too: one that it gains more from shows a lead of another kind. */
static bool explain_lead(const FcStudy *study, FcDesign *design, FcDesign *better, GError **error)
{
    for (int32_t remedy = 0;; remedy++) {
        FcDesignPoint theirs;
        FcDesignPoint ours;
        if (!find_remedy(study, better, fc_design_point_throughput(&design->point), &remedy, &theirs, error))
            return false;
        if (remedy == FC_NONE)
            return true;
        if (!time_remedy(study, design, remedy, &ours, error))
            return false;
        if (keeps_up(&theirs, fc_design_point_throughput(&ours), INFINITY)) {
            design->false_lead = (FcFalseLead){better, remedies[remedy], theirs};
            return true;
        }
    }
}

bool fc_study_check_lead(const FcStudy *study, FcDesign *design, GError **error)
{
    if (design->is_lead_checked)
        return true;
    design->is_lead_checked = true;
    g_autoptr(GPtrArray) betters = list_betters(study, design);
    for (int32_t i = 0; i < FC_LEN(betters) && !design->false_lead.better; i++)
        if (leads(&design->point, &((FcDesign *)betters->pdata[i])->point) &&
            !explain_lead(study, design, betters->pdata[i], error))
            return false;
    return true;
}

bool fc_study_find_setting(const FcStudy *study, FcDesign *design, double gain, FcFalseLead *found,
                           GError **error)
{
    int32_t remedy = 0;
    FcDesignPoint remedied;
    *found = (FcFalseLead){0};
    if (gain <= 1 + MIN_LEAD)
        return true;
    if (!find_remedy(study, design, gain * fc_design_point_throughput(&design->point), &remedy, &remedied,
                     error))
        return false;
    if (remedy != FC_NONE)
        *found = (FcFalseLead){design, remedies[remedy], remedied};
    return true;
}

void fc_study_say_false_lead(const FcStudy *study, FcDesign *design)
{
    const FcFalseLead *lead = &design->false_lead;
    const double ours = fc_design_point_throughput(&design->point);
    const double theirs = fc_design_point_throughput(&lead->better->point);
    fc_study_say(
        study,
        "NCCL's choice: \"%s\" has lesser hardware than \"%s\", and is %.1f%% ahead of it only through the "
        "schedules that NCCL chooses. With %s, \"%s\" gains %.1f%%.",
        design->name, lead->better->name, 100 * (ours / theirs - 1), lead->setting, lead->better->name,
        100 * (fc_design_point_throughput(&lead->remedied) / theirs - 1));
    design->remark = FC_FALSE_LEAD_REMARK;
    design->is_false_leader = true;
}
