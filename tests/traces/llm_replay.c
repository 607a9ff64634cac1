/* Generated steps in the simulator: their schedules, their overlap, and their error against published steps. */
#include "tests/support.h"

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
    const char *step = text_of("replay %s --model %s --seq 8192 --global-batch 32 --micro-batch 2", cluster,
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
            number(answer("replay --model %s %s", scratch_file("config.json", config), options), "step_s")};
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
