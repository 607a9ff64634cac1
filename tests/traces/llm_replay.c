/* Generated steps in the simulator: their schedules, their overlap, and their error against published steps. */
#include "planner/replay.h"
#include "tests/support.h"
#include "traces/llm/write.h"

/* Equal layers and next to nothing at the two ends. */
#define EVEN_LAYERS                                                                                            \
    "{\"model_type\": \"llama\", \"num_hidden_layers\": 16, \"hidden_size\": 8192, \"num_attention_heads\": "  \
    "64, "                                                                                                     \
    "\"intermediate_size\": 28672, \"vocab_size\": 1}"
#define SMALL_MIXTURE                                                                                          \
    "{\"model_type\": \"mixtral\", \"num_hidden_layers\": 7, \"hidden_size\": 512, \"num_attention_heads\": "  \
    "8, "                                                                                                      \
    "\"intermediate_size\": 1024, \"vocab_size\": 999, \"num_local_experts\": 4, \"num_experts_per_tok\": 2, " \
    "\"first_k_dense_replace\": 1, \"tie_word_embeddings\": true}"

TEST(the_bubble_is_the_stages_less_one_over_the_micro_batches_and_chunks)
{
    static const int32_t cases[][3] = {{4, 1, 8}, {4, 1, 2}, {8, 1, 16}, {2, 4, 4}, {4, 2, 8}, {4, 4, 4}};
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        const int32_t pp = cases[i][0];
        const int32_t vp = cases[i][1];
        const int32_t micro_batches = cases[i][2];
        /* So slow a GPU spends next to nothing on transfers and the optimizer. */
        json_t *step =
            answer("replay --node h100 --gpus-per-node %d --set gpu.h100.tflops=0.1 --model %s --seq 2048 "
                   "--pp %d --vp %d --global-batch %d",
                   pp, scratch_file("config.json", EVEN_LAYERS), pp, vp, micro_batches);
        assert_near(number(step, "step_s") / number(step, "compute_s") - 1, (pp - 1.0) / (micro_batches * vp),
                    0.005);
    }
}

/* The middle stages must wait for the first micro-batch. arXiv 2412.19437, table 2, gives (pp / 2 - 1)(F&B + B
 * - 3W) where a pair of passes ends together; here B is 2F, and W is F. */
TEST(the_bubble_of_dualpipe_lies_between_its_fill_and_that_of_its_paper)
{
    for (int32_t pp = 4; pp <= 8; pp += 4) {
        json_t *step = answer("replay --node h100 --gpus-per-node %d --set gpu.h100.tflops=0.1 --model %s "
                              "--seq 16 --micro-batch 512 --pp %d --global-batch %d --stack deepseek "
                              "--set stack.deepseek.recompute_cheap=false --set gpu.h100.attention_tile_us=0 "
                              "--set gpu.h100.attention_waves=0",
                              pp, scratch_file("config.json", EVEN_LAYERS), pp, 512 * 3 * pp);
        const double forward_s = number(step, "compute_s") / (3 * pp) / 3;
        const double fills =
            (number(step, "step_s") - number(step, "compute_s")) / ((pp / 2.0 - 1) * forward_s);
        ck_assert_msg(fills > 0.99 && fills < 3 + 2 - 3, "%g", fills);
    }
}

TEST(without_overlap_every_call_is_exposed_in_full)
{
    json_t *step = answer("replay --node h100 --nodes 2 --model %s --seq 8192 --global-batch 8 --tp 2 --cp 2 "
                          "--zero 3 --stack tuned --overlap none",
                          scratch_file("config.json", EVEN_LAYERS));
    double calls_s = 0;
    for (size_t i = 0; i < json_array_size(field(step, "costliest")); i++)
        calls_s += number(step, text_of("costliest.%zu.time_s", i));
    assert_near(number(step, "exposed_comm_s"), calls_s, 1e-3);
}

TEST(each_kind_of_overlap_hides_its_own_traffic)
{
    static const struct {
        const char *dimension;
        const char *layout;
        double max_exposed_share;
    } cases[] = {
        {"tp", "--model llama3-70b --tp 8 --global-batch 4 --seq 8192", 0.25},
        {"cp", "--model llama3-8b --cp 8 --global-batch 2 --seq 131072", 0.01},
        {"dp", "--model llama3-8b --zero 3 --global-batch 64 --micro-batch 4 --seq 8192", 0.1},
        {"ep", "--model mixtral-8x7b --ep 8 --global-batch 256", 0.25},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        const char *line = text_of("replay --node h100 --nodes 2 --stack tuned %s --overlap", cases[i].layout);
        const char *exposed = text_of("exposed_s.%s", cases[i].dimension);
        json_t *plain = answer("%s none", line);
        json_t *hidden = answer("%s %s", line, cases[i].dimension);
        ck_assert_msg(number(hidden, exposed) < cases[i].max_exposed_share * number(plain, exposed),
                      "%s: %g of %g s", exposed, number(hidden, exposed), number(plain, exposed));
        ck_assert_double_lt(number(hidden, "step_s"), number(plain, "step_s"));
    }
}

TEST(small_kernels_wait_for_the_host_unless_graphs_launch_them)
{
    const char *line = "replay --node h100 --gpus-per-node 1 --model llama3-8b --seq 16 --global-batch 64";
    const double slow_s = number(answer("%s --set stack.megatron.launch_us=2000", line), "step_s");
    json_t *slower = answer("%s --set stack.megatron.launch_us=4000", line);
    assert_near(number(slower, "step_s"), 2 * slow_s, 0.01);
    ck_assert_double_gt(number(slower, "idle_s"), 0.9 * number(slower, "step_s"));
    json_t *graphed =
        answer("%s --set stack.megatron.launch_us=4000 --set stack.megatron.cuda_graphs=true", line);
    assert_near(number(graphed, "step_s"), number(slower, "compute_s"), 1e-6);
}

TEST(a_stage_that_waits_for_its_own_host_is_idle_and_not_in_a_bubble)
{
    json_t *step = answer("replay --node h100 --gpus-per-node 2 --pp 2 --model %s --seq 16 --global-batch 64 "
                          "--set stack.megatron.launch_us=4000",
                          scratch_file("config.json", EVEN_LAYERS));
    ck_assert_double_gt(number(step, "idle_s"), 0.85 * number(step, "step_s"));
}

TEST(every_layout_that_is_accepted_runs_to_its_end_and_no_faster_than_its_bound)
{
    const FcJob *job = job_of("--node h100 --nodes 2");
    const char *model = scratch_file("config.json", SMALL_MIXTURE);
    FcRandom random = {.seed = 16};
    for (int32_t built = 0; built < SWEPT(60);) {
        const char *const options[][2] = {
            {"model", model},
            {"seq", "256"},
            {"global-batch", "32"},
            {"stack", PICK(&random, "megatron", "tuned", "pytorch", "deepseek")},
            {"overlap", PICK(&random, "none", "tp,cp,ep,pp,dp", "ep", "dp,pp")},
            {"tp", PICK(&random, "1", "2")},
            {"cp", PICK(&random, "1", "2")},
            {"pp", PICK(&random, "1", "2", "4", "8")},
            {"vp", PICK(&random, "1", "2", "4")},
            {"ep", PICK(&random, "1", "2", "4")},
            {"expert-tp", PICK(&random, "1", "2")},
            {"zero", PICK(&random, "1", "2", "3")},
            {"shard-group", PICK(&random, "1", "2", "4")},
            {"recompute", PICK(&random, "none", "selective", "full")},
            {"order", PICK(&random, "tp-cp-ep-dp-pp", "tp-cp-ep-pp-dp", "cp-tp-pp-dp-ep")},
        };
        g_autoptr(FcSettings) settings = fc_settings_new();
        g_autoptr(FcWarnings) warnings = fc_warnings_new();
        g_autoptr(GString) line = g_string_new(NULL);
        for (int32_t i = 0; i < FC_COUNT(options); i++) {
            fc_settings_set(settings, options[i][0], options[i][1], FC_OPTION);
            g_string_append_printf(line, " --%s %s", options[i][0], options[i][1]);
        }
        g_autoptr(FcLlmStep) step = fc_llm_step_new(settings, job, warnings, NULL);
        if (!step)
            continue;
        built++;
        g_autoptr(FcWorkload) workload = fc_llm_step_write(step, NULL);
        g_auto(FcStepTime) time = {0};
        g_autoptr(GError) error = NULL;
        ck_assert_msg(fc_replay_step(workload, job, &(FcCallPolicy){0}, 1, &time, &error), "%s: %s", line->str,
                      error ? error->message : "");
        ck_assert_msg(time.step_s >= fc_llm_step_lower_bound_s(step), "%s", line->str);
    }
}

SLOW_TEST(every_kind_of_parallelism_runs_together_with_the_others)
{
    for (int32_t zero = 0; zero <= 3; zero++) {
        const char *line =
            text_of("replay --node h100 --nodes %d --model %s --seq 512 --global-batch 24 --tp 2 --cp 2 "
                    "--ep 2 --pp %d --vp %d --zero %d --recompute %s",
                    zero < 2 ? 4 : 6, scratch_file("config.json", SMALL_MIXTURE), zero < 2 ? 2 : 3,
                    zero % 2 ? 3 : 1, zero, zero % 2 ? "full" : "selective");
        json_t *step = answer("%s", line);
        ck_assert_double_gt(number(step, "exposed_s.ep"), 0);
        assert_near(number(answer("%s --every-rank", line), "step_s"), number(step, "step_s"), 0.05);
    }
}

TEST(buckets_and_prefetched_weights_hide_behind_compute_but_for_the_first_and_last)
{
    const char *cluster = "--node h100 --nodes 2";
    const int64_t layer_bytes = 2 * (INT64_C(8192) * (4 * 8192 + 3 * 28672 + 2));
    const char *step =
        text_of("replay %s --model %s --seq 8192 --global-batch 32 --micro-batch 2 --stack tuned", cluster,
                scratch_file("config.json", EVEN_LAYERS));
    const char *call = text_of("%s --sizes %" PRId64 " --collective", cluster, layer_bytes);
    assert_near(number(answer("%s", step), "exposed_s.dp"), time_us("%s allreduce", call) * FC_US, 0.05);
    /* The last layer is gathered again with only the short output block to hide it. */
    const double gather_s = time_us("%s allgather", call) * FC_US;
    const double turning_s = number(answer("%s --zero 3", step), "exposed_s.dp") - gather_s -
                             time_us("%s reducescatter", call) * FC_US;
    ck_assert_msg(turning_s > 0 && turning_s < gather_s, "%g s beside a gather of %g s", turning_s, gather_s);
}

typedef struct {
    const char *site;
    const char *model;
    double measured_s;
    double predicted_s;
} Published;

/* Pipelines of more than 8 stages take most of the time to replay, and are left to `make fit-training`. */
static GArray *replay_published(void)
{
    GArray *steps = keep(FC_ARRAY_OF(Published), (GDestroyNotify)g_array_unref);
    g_auto(GStrv) lines = g_strsplit(read_file(SHARED "/measurements/training.jsonl"), "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        json_auto_t *root = json_loads(*line, 0, NULL);
        const char *options = string(root, "options");
        if (g_ascii_strtoll(strstr(options, "--pp ") + strlen("--pp "), NULL, 10) > 8)
            continue;
        g_autofree char *config = json_dumps(field(root, "config"), 0);
        const Published step = {
            fc_intern_string(string(root, "site")), fc_intern_string(string(root, "model")),
            number(root, "step_s"),
            number(answer("replay --model %s --stack %s %s", scratch_file("config.json", config),
                          string(root, "stack"), options),
                   "step_s")};
        g_array_append_val(steps, step);
    }
    return steps;
}

/* Every site weighs the same. */
static double share_within(const GArray *steps, double error)
{
    const Published *all = FC_ITEMS(steps, Published);
    double within = 0;
    double sum = 0;
    for (int32_t i = 0; i < FC_LEN(steps); i++) {
        int32_t count = 0;
        for (int32_t j = 0; j < FC_LEN(steps); j++)
            count += all[j].site == all[i].site;
        sum += 1.0 / count;
        within += fabs(log(all[i].predicted_s / all[i].measured_s)) <= log1p(error) ? 1.0 / count : 0;
    }
    return within / sum;
}

static double first_choice_over_best(const GArray *steps, const char *model)
{
    Published chosen = {.measured_s = NAN, .predicted_s = INFINITY};
    double best_s = INFINITY;
    for (int32_t i = 0; i < FC_LEN(steps); i++) {
        const Published *step = &FC_ITEMS(steps, Published)[i];
        if (strcmp(step->model, model) != 0)
            continue;
        best_s = MIN(best_s, step->measured_s);
        chosen = step->predicted_s < chosen.predicted_s ? *step : chosen;
    }
    return chosen.measured_s / best_s;
}

SLOW_SHARED_TEST(published_steps_are_predicted_and_their_best_layouts_found)
{
    const GArray *steps = replay_published();
    ck_assert_int_ge(FC_LEN(steps), 80);
    ck_assert_double_ge(share_within(steps, 0.08), 0.5);
    ck_assert_double_ge(share_within(steps, 0.2), 0.9);
    ck_assert_double_le(first_choice_over_best(steps, "gpt-3.6b"), 1.05);
    ck_assert_double_le(first_choice_over_best(steps, "gpt-18.4b"), 1.05);
}

SLOW_TEST(deepseek_v3_and_llama_3_take_their_published_steps)
{
    /* arXiv 2505.09343, table 4; and arXiv 2407.21783, table 4, at 430 TFLOP/s a GPU. */
    json_t *deepseek = answer("replay --node h800 --nodes 256 --model deepseek-v3 --stack deepseek --pp 16 "
                              "--ep 64 --global-batch 15360 --precision fp8 --zero 1");
    assert_near(number(deepseek, "step_s"), 19.93, 0.1);
    ck_assert(json_is_true(field(deepseek, "fits")));
    assert_near(number(answer("replay --node h100 --nodes 1024 --model llama3-405b --tp 8 --pp 16 --vp 8 --seq "
                              "8192 --global-batch 2048 --zero 1"),
                       "step_s"),
                12.02, 0.1);
}
