/* --layout auto and --layouts, held against replays of every layout of a grid. */
#include "tests/support.h"

#define STEP "replay --node h100 --model llama3-8b --seq 4096 --global-batch 16"

/* Eight layers with eight experts each. */
static const char *small_experts(void)
{
    return scratch_file(
        "config.json", "{\"model_type\": \"mixtral\", \"num_hidden_layers\": 8, \"hidden_size\": 4096, "
                       "\"num_attention_heads\": 32, \"num_key_value_heads\": 8, \"intermediate_size\": 14336, "
                       "\"vocab_size\": 32000, \"num_local_experts\": 8, \"num_experts_per_tok\": 2}");
}

static const char *options_of(json_t *layout)
{
    const char *options =
        text_of("--micro-batch %g --recompute %s", number(layout, "micro_batch"), string(layout, "recompute"));
    for (const char *const *name = FC_NAMES("tp", "cp", "pp", "vp", "dp", "ep"); *name; name++)
        options = text_of("%s --%s %g", options, *name, number(layout, *name));
    return options;
}

SLOW_TEST(the_searched_layout_is_as_fast_as_every_layout_of_a_grid)
{
    const char *step =
        text_of("replay --node gb200 --nodes 4 --domain 8 --set gpu.gb200.capacity_gib=40 --model %s "
                "--zero 1 --global-batch 32",
                small_experts());
    const double best_s = number(answer("%s --layout auto", step), "step_s");
    int32_t fitting = 0;
    int32_t too_large = 0;
    for (int32_t point = 0; point < 2 * 2 * 4 * 2 * 2 * 2 * 2; point += SWEEP_STEP) {
        const Outcome *outcome =
            ask(text_of("%s --tp %d --cp %d --pp %d --vp %d --ep %d --micro-batch %d --recompute %s", step,
                        1 + (point & 1), 1 + (point >> 1 & 1), 1 << (point >> 2 & 3), 1 + (point >> 4 & 1),
                        point >> 5 & 1 ? 8 : 2, 1 + (point >> 6 & 1), point >> 7 ? "full" : "none"));
        if (outcome->error)
            continue;
        const bool fits = json_is_true(field(outcome->report.json, "fits"));
        fitting += fits;
        too_large += !fits;
        if (fits)
            ck_assert_double_le(best_s, number(outcome->report.json, "step_s"));
    }
    ck_assert(fitting > 50 / SWEEP_STEP && too_large > 0);
}

TEST(a_searched_layout_fits_keeps_what_is_given_and_replays_alike_from_its_options)
{
    const char *step = text_of(
        "replay --node gb200 --nodes 6 --domain 12 --model %s --zero 1 --global-batch 32", small_experts());
    json_t *found = answer("%s --layout auto --ep 8 --cp 1 --threads 1", step);
    ck_assert(json_is_true(field(found, "fits")));
    ck_assert_double_eq(number(found, "layout.ep"), 8);
    ck_assert_double_eq(number(found, "ranks") + number(found, "stranded_gpus"), 24);
    ck_assert_double_le(number(found, "layout_bound_s"), number(found, "step_s"));
    ck_assert(json_equal(found, answer("%s --layout auto --ep 8 --cp 1 --threads 3", step)));
    ck_assert_double_eq(number(answer("%s %s", step, options_of(field(found, "layout"))), "step_s"),
                        number(found, "step_s"));
}

TEST(without_a_global_batch_all_layouts_do_one_that_the_gpus_divide)
{
    /* 4,194,304 tokens are 32 sequences of this length, and 12 GPUs have the odd factor 3. */
    json_t *ranking =
        answer("replay --node gb200 --nodes 3 --model llama3-8b --seq 131072 --zero 3 --tp 4 --pp 1 --layouts");
    ck_assert_double_eq(number(ranking, "global_batch"), 48);
    ck_assert_uint_gt(json_array_size(field(ranking, "layouts")), 1);
    for (size_t i = 0; i < json_array_size(field(ranking, "layouts")); i++)
        assert_near(number(ranking, text_of("layouts.%zu.tokens_per_s", i)) *
                        number(ranking, text_of("layouts.%zu.step_s", i)),
                    48 * 131072, 1e-9);
}

TEST(layouts_are_those_that_fit_fastest_first_each_as_it_replays_alone)
{
    const char *step = STEP " --cp 1 --vp 1 --micro-batch 1 --recompute none";
    json_t *ranking = answer("%s --layouts", step);
    json_t *layouts = field(ranking, "layouts");
    size_t fitting = 0;
    for (int32_t tp = 1; tp <= 8; tp *= 2)
        for (int32_t pp = 1; tp * pp <= 8; pp *= 2)
            fitting += json_is_true(field(answer("%s --tp %d --pp %d", step, tp, pp), "fits"));
    size_t filling = 0;
    for (size_t i = 0; i < json_array_size(layouts); i++) {
        json_t *listed = json_array_get(layouts, i);
        json_t *alone = answer("%s %s", step, options_of(listed));
        filling += number(listed, "ranks") == 8;
        ck_assert(json_is_true(field(alone, "fits")));
        ck_assert_double_eq(number(listed, "step_s"), number(alone, "step_s"));
        ck_assert_double_le(number(i > 0 ? json_array_get(layouts, i - 1) : ranking, "step_s"),
                            number(listed, "step_s"));
    }
    ck_assert(fitting > 1 && fitting < 10);
    ck_assert_uint_eq(filling, fitting);
}

TEST(a_search_without_a_layout_says_why)
{
    assert_mentions(refusal(STEP " --layouts --model llama3-405b"), "no layout fits in GPU memory");
    assert_mentions(refusal(STEP " --layouts --micro-batch 5"), "micro-batches of 5");
    assert_mentions(refusal(STEP " --layout auto --node a100 --precision fp8"), "no fp8");
    assert_mentions(refusal(STEP " --layout auto --tp 3"), "The nearest layout");
    assert_mentions(refusal(STEP " --layout best"), "auto");
    assert_mentions(refusal(STEP " --layouts --timeline step.json"), "cannot go together");
    assert_mentions(refusal(STEP " --layouts --fault gpu-slow:at=1"), "at=");
}

#define DESIGNS "--node h100 --nodes 2 --model llama3-8b --zero 1 --global-batch 16 --cp 1 --vp 1 --layout auto"

TEST(each_design_is_compared_at_its_own_layout_which_a_kept_sample_holds)
{
    const char *line = text_of("compare " DESIGNS " --vary nic-gbps=400,10 --routing ecmp --seeds 2 --keep %s",
                               scratch_file("kept", NULL));
    json_t *result = answer("%s", line);
    ck_assert(!json_equal(field(result, "designs.0.layout"), field(result, "designs.1.layout")));
    json_t *alone = answer("replay " DESIGNS " --nic-gbps 10 --routing ecmp");
    ck_assert(json_equal(field(result, "designs.1.layout"), field(alone, "layout")));
    ck_assert_double_eq(number(result, "designs.1.time_s"), number(alone, "step_s"));
    ck_assert(json_equal(result, answer("%s", line)));
    assert_mentions(ask(line)->report.text->str,
                    text_of("tp=%g pp=%g", number(alone, "layout.tp"), number(alone, "layout.pp")));
}

TEST(a_design_on_which_no_layout_fits_is_marked_and_the_others_are_judged)
{
    json_t *result = answer("compare --node h100 --model llama3-8b --zero 1 --global-batch 8 --cp 1 --layout "
                            "auto --vary gpus-per-node=1,8");
    ck_assert(json_is_false(field(result, "designs.0.fits")));
    ck_assert_str_eq(string(result, "fastest"), "gpus-per-node=8");
}

TEST(size_chooses_as_it_would_with_a_full_search_of_every_design)
{
    const char *line =
        "size " DESIGNS " --switch qm9700 --wiring rail --planes 1 --taper 1 --pod-taper 1 --sharp=false";
    json_t *brief = answer("%s", line);
    json_t *full = answer("%s --exhaustive", line);
    ck_assert_str_eq(string(brief, "chosen"), string(full, "chosen"));
    ck_assert(json_equal(field(brief, "designs.0.layout"), field(full, "designs.0.layout")));
}

TEST(the_search_keeps_experts_whole_under_tp_where_that_is_faster_and_says_so)
{
    const char *line = "replay --node h100 --nodes 4 --model mixtral-8x7b --seq 8192 --zero 1 --global-batch "
                       "16 --stack tuned --tp 4 --cp 1 --pp 4 --vp 1 --layout auto";
    json_t *found = answer("%s", line);
    ck_assert_double_eq(number(found, "layout.expert_tp"), 1);
    ck_assert_double_lt(number(found, "step_s"), number(answer("%s --expert-tp 4", line), "step_s"));
    assert_mentions(ask(line)->report.text->str, "--expert-tp 1");
}
