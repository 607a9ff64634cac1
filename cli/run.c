#include "base/names.h"
#include "base/units.h"
#include "cli/run_report.h"
#include "planner/what_if.h"

enum {
    MAX_CALLS = 100000000,
    MAX_CASES = 1 << 16,
};

/* The values of one option that the table runs through: one, or all. */
typedef struct {
    int32_t first;
    int32_t last;
} Span;

typedef struct {
    Span elements;
    Span operators;
    Span roots;
    GPtrArray *planners; /* one a root */
    GArray *cases;       /* FcCase */
    GArray *forecasts;   /* FcForecast */
} Agenda;

static void agenda_clear(Agenda *agenda)
{
    g_ptr_array_unref(agenda->planners);
    g_array_unref(agenda->cases);
    g_array_unref(agenda->forecasts);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Agenda, agenda_clear)

static bool says_all(const FcSettings *options, const char *name)
{
    return g_ascii_strcasecmp(fc_settings_text(options, name, ""), "all") == 0;
}

/* `aliases` is in the order of `names`. */
static bool read_span(const FcSettings *options, const char *name, const char *const *names,
                      const char *const *aliases, Span *span, GError **error)
{
    const int32_t alias = fc_names_find(aliases, fc_settings_text(options, name, ""));
    if (says_all(options, name))
        *span = (Span){0, (int32_t)g_strv_length((char **)names) - 1};
    else if (alias >= 0)
        *span = (Span){alias, alias};
    else if (fc_settings_choice(options, name, names, &span->first, error))
        span->last = span->first;
    else
        return false;
    return true;
}

/* "all" stands for as many operators or roots as the collective has, which may be none. */
static bool read_agenda(Agenda *agenda, const FcPlanner *planner, const FcSettings *options, GError **error)
{
    static const char *const element_aliases[] = {"int", "fp16", "bf16", "fp32", "fp64", NULL};
    static const char *const operator_aliases[] = {"add", "product", "minimum", "maximum", NULL};
    const int32_t last_rank = planner->job->rank_count - 1;
    int32_t root = says_all(options, "root") ? -1 : 0;
    agenda->elements = (Span){FC_FLOAT, FC_FLOAT};
    if (!read_span(options, "datatype", fc_element_names, element_aliases, &agenda->elements, error) ||
        !read_span(options, "op", fc_operator_names, operator_aliases, &agenda->operators, error) ||
        (root == 0 && !fc_settings_integer(options, "root", -1, last_rank, &root, error)))
        return false;
    const char *collective = fc_collective_names[planner->collective];
    if (!fc_collective_reduces(planner->collective) && says_all(options, "op"))
        agenda->operators = (Span){FC_SUM, FC_SUM};
    if (!fc_collective_reduces(planner->collective) && agenda->operators.last != FC_SUM)
        return fc_fail(error, "--op has no effect: %s reduces nothing; leave it out", collective);
    if (fc_collective_has_root(planner->collective))
        agenda->roots = root < 0 ? (Span){0, last_rank} : (Span){root, root};
    else if (root > 0)
        return fc_fail(error, "--root has no effect: %s has none; leave it out", collective);
    return true;
}

static bool read_adapters(const FcSettings *options, FcRunConfig *trial, GError **error)
{
    const FcSetting *list = fc_settings_find(options, "adapters");
    trial->adapters = list ? g_strsplit(list->value, ",", -1) : NULL;
    for (char **name = trial->adapters; name && *name; name++)
        if (!*g_strstrip(*name))
            return fc_setting_fail(list, error, "has an empty name; write it like mlx5_0,mlx5_3");
    return true;
}

static bool read_trial(const FcSettings *options, FcRunConfig *trial, GError **error)
{
    const char *const transports[] = {fc_transport_names[FC_TRANSPORT_SHM],
                                      fc_transport_names[FC_TRANSPORT_TCP],
                                      fc_transport_names[FC_TRANSPORT_VERBS], NULL};
    if (!fc_settings_integer(options, "iters", 1, MAX_CALLS, &trial->timed_calls, error) ||
        !fc_settings_integer(options, "warmup_iters", 0, MAX_CALLS, &trial->warm_up_calls, error) ||
        !fc_settings_integer(options, "check", 0, MAX_CALLS, &trial->checked_calls, error) ||
        !fc_settings_choice(options, "device", fc_run_device_names, &trial->device, error) ||
        !fc_settings_choice(options, "transport", transports, &trial->transport, error) ||
        !fc_settings_real(options, "timeout", 0.1, 1e6, &trial->timeout_s, error) ||
        !fc_settings_integer(options, "gid-index", 0, 255, &trial->gid_index, error) ||
        !fc_settings_integer(options, "traffic-class", 0, 255, &trial->traffic_class, error) ||
        !read_adapters(options, trial, error))
        return false;
    trial->wants_traffic = fc_settings_find(options, "traffic") != NULL;
    if (trial->wants_traffic && (trial->device == FC_RUN_ON_NCCL || fc_settings_find(options, "csv")))
        return fc_fail(error, "--traffic cannot go with %s; leave one out",
                       trial->device == FC_RUN_ON_NCCL ? "--device nccl, whose bytes are not seen"
                                                       : "--csv, which has no place for it");
    return trial->job->rank_count % trial->ranks_per_process == 0 ||
           fc_fail(error, "-g %d does not divide the cluster's %d ranks among processes; change it",
                   trial->ranks_per_process, trial->job->rank_count);
}

/* The host has one protocol, and so its schedules are built and timed for that. */
static void keep_to_simple(const FcRunConfig *trial, FcOutcome *chosen, int32_t count, FcInvocation *invocation)
{
    const bool is_host = trial->device == FC_NONE ? !fc_job_gpu(trial->job, 0)->model->is_accelerator
                                                  : trial->device == FC_RUN_ON_HOST;
    for (int32_t i = 0; is_host && i < count; i++) {
        if (chosen[i].recipe.protocol != FC_PROTOCOL_SIMPLE && fc_settings_find(invocation->options, "proto"))
            fc_warn(invocation->warnings,
                    "the host device runs every protocol as Simple; --device cuda has the others");
        chosen[i].recipe.protocol = FC_PROTOCOL_SIMPLE;
    }
}

/* Each block is padded to whole elements. */
static int64_t moved_bytes(const FcPlanner *planner, int64_t bytes, FcElement element)
{
    const int32_t ranks = planner->job->rank_count;
    const int32_t width = fc_element_bytes(element);
    return fc_ceil_div(fc_collective_block_bytes(planner->collective, ranks, bytes), width) * width *
           fc_collective_blocks(planner->collective, ranks);
}

static bool add_cases(Agenda *agenda, FcPlanner *planner, const FcRequest *request, const FcOutcome *chosen,
                      FcElement element, GError **error)
{
    const int32_t count = FC_LEN(request->sizes);
    g_autofree FcOutcome *outcomes = FC_NEW(FcOutcome, count);
    for (int32_t i = 0; i < count; i++)
        outcomes[i] = (FcOutcome){moved_bytes(planner, chosen[i].bytes, element), .recipe = chosen[i].recipe};
    if (!fc_planner_predict(planner, request->search.engine, outcomes, count, error))
        return false;
    for (int32_t operation = agenda->operators.first; operation <= agenda->operators.last; operation++) {
        for (int32_t i = 0; i < count; i++) {
            const FcCase item = {outcomes[i].recipe, outcomes[i].schedule, element, (FcOperator)operation};
            const FcForecast forecast = {chosen[i].bytes, planner, outcomes[i]};
            g_array_append_val(agenda->cases, item);
            g_array_append_val(agenda->forecasts, forecast);
        }
    }
    return FC_LEN(agenda->cases) <= MAX_CASES ||
           fc_fail(error, "the table would pass the limit of 65,536 rows; give fewer sizes, or one root");
}

static bool list_cases(Agenda *agenda, const FcRequest *request, const FcOutcome *chosen, GError **error)
{
    for (int32_t root = agenda->roots.first; root <= agenda->roots.last; root++) {
        FcPlanner *planner = fc_planner_like(request->planner, request->planner->job);
        g_ptr_array_add(agenda->planners, planner);
        planner->root = root;
        planner->imported = request->planner->imported;
        planner->gpus_a_thread = 1; /* each rank has a thread of its own */
        for (int32_t element = agenda->elements.first; element <= agenda->elements.last; element++)
            if (!add_cases(agenda, planner, request, chosen, (FcElement)element, error))
                return false;
    }
    return true;
}

static bool run_trial(FcInvocation *invocation, const FcLaunchEnv *place, const FcScenario *scenario,
                      FcRunConfig *trial, const Agenda *agenda, GError **error)
{
    g_auto(FcRunReport) report = {invocation, scenario, trial,
                                  .forecasts = FC_ITEMS(agenda->forecasts, FcForecast)};
    trial->cases = FC_ITEMS(agenda->cases, FcCase);
    trial->case_count = FC_LEN(agenda->cases);
    trial->observer = fc_run_report_observer(&report);
    if (place->process > 0) {
        invocation->format = FC_FORMAT_TEXT;
        g_ptr_array_set_size(invocation->warnings, 0);
    }
    int64_t wrong = 0;
    if (!fc_execute(trial, place, &wrong, invocation->warnings, error))
        return false;
    if (wrong > 0)
        fc_set_error(error, FC_ERROR_CHECK, FC_COMMAND_LINE,
                     "%" PRId64
                     " element%s of the results %s wrong; distrust the links or the memory of this job",
                     wrong, wrong == 1 ? "" : "s", wrong == 1 ? "is" : "are");
    return wrong == 0;
}

static bool run(FcInvocation *invocation, GError **error)
{
    FcLaunchEnv place;
    g_autoptr(FcPlan) plan = NULL;
    g_auto(FcScenario) scenario = {0};
    g_auto(FcRequest) request = {.usual_max_bytes = 128 * FC_MIB};
    if (!fc_launch_env_read(&place, error) || !fc_request_open(&request, &scenario, &plan, invocation, error))
        return false;
    FcRunConfig trial = {.job = scenario.job,
                         .warm_up_calls = 5,
                         .timed_calls = 20,
                         .checked_calls = 1,
                         .ranks_per_process = request.planner->gpus_a_thread,
                         .device = FC_NONE,
                         .transport = FC_NONE,
                         .gid_index = FC_NONE,
                         .timeout_s = 60};
    /* Every rank has a thread of its own, so no launch queues behind another's. */
    request.planner->gpus_a_thread = 1;
    g_auto(Agenda) agenda = {.planners = g_ptr_array_new_with_free_func((GDestroyNotify)fc_planner_free),
                             .cases = FC_ARRAY_OF(FcCase),
                             .forecasts = FC_ARRAY_OF(FcForecast)};
    const bool is_read = read_trial(invocation->options, &trial, error) &&
                         read_agenda(&agenda, request.planner, invocation->options, error);
    g_auto(GStrv) adapters = trial.adapters;
    g_autofree FcOutcome *chosen =
        is_read ? fc_request_choose(&request, plan, invocation->warnings, error) : NULL;
    if (!chosen)
        return false;
    keep_to_simple(&trial, chosen, FC_LEN(request.sizes), invocation);
    return list_cases(&agenda, &request, chosen, error) &&
           run_trial(invocation, &place, &scenario, &trial, &agenda, error);
}

const FcCommand fc_command_run = {
    .name = "run",
    .operand_name = "[CLUSTER]",
    .summary = "How long does the plan really take?",
    .examples = "  fabricast run --node host --nodes 4 --transport tcp -e 16M\n"
                "  srun -N 2 --ntasks-per-node 8 fabricast run --node h100 --nodes 2 -e 8G\n"
                "  mpirun -n 16 -x MASTER_ADDR=gpu01 fabricast run --plan plan.xml --device nccl\n",
    .takes_cluster = true,
    .takes_collective = true,
    .options =
        (const FcOption[]){
            FC_PLAN_OPTION,
            {"iters", 'n', "N", "Timed calls of each size (20)"},
            {"warmup_iters", 'w', "N", "Calls before those (5)"},
            {"check", 'c', "N", "Further calls, each on new inputs, of which every element is checked (1)"},
            {"datatype", 'd', "TYPE", "int32, half, bfloat16, float, double or all (float)"},
            {"op", 'o', "KIND", "sum, prod, min, max or all (sum)"},
            {"root", 'r', "RANK", "The root of broadcast and reduce, or all (0)"},
            {"device", 0, "KIND", "host, cuda, or nccl for the real library (cuda where there is a GPU)"},
            {"transport", 0, "KIND", "shm, tcp or verbs, between the cluster's nodes (the best present)"},
            {"adapters", 0, "A,B,..",
             "This machine's RDMA devices or TCP interfaces, in the order of the NICs"},
            {"gid-index", 0, "N", "The GID of each RDMA port (the first of RoCE v2, with IPv4 if any)"},
            {"traffic-class", 0, "N", "The RoCE traffic class, as NCCL_IB_TC (0)"},
            {"timeout", 0, "SECONDS", "Every rank ends within this of a failure (60)"},
            {"traffic", 0, NULL, "List the bytes that each rank sent to each peer, beside the footprint"},
            {0},
        },
    .run = run,
};
