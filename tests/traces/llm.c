/* The step generator against closed forms, on the workload that it writes. */
#include "tests/support.h"
#include "traces/llm/write.h"

#define GPT3 "model=gpt3-175b seq=2048 "
#define LLAMA "model=llama3-8b seq=4096 "
#define LAYER "full attention, dense"
#define MIXTRAL "model=mixtral-8x7b seq=4096 "
#define SMALL_CONFIG                                                                                           \
    "{\"model_type\": \"llama\",\n\"num_hidden_layers\": 2,\n\"hidden_size\": 64,\n\"num_attention_heads\": "  \
    "4,\n"                                                                                                     \
    "\"intermediate_size\": 128,\n\"vocab_size\": 100}"

typedef struct {
    const FcLlmStep *step;
    const FcWorkload *workload;
    const char *said; /* the error, or else the warnings */
} Made;

/* `options` are NAME=VALUE words. */
static Made try_on(const char *cluster, const char *options)
{
    g_autoptr(FcSettings) settings = fc_settings_new();
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = g_strsplit(options, " ", -1);
    for (char **word = words; *word; word++)
        ck_assert(!**word || fc_settings_assign(settings, *word, "", NULL));
    FcLlmStep *step = fc_llm_step_new(settings, job_of(cluster), warnings, &error);
    if (!step) {
        ck_assert_int_eq(error->code, FC_ERROR_INPUT);
        return (Made){.said = text_of("%s", error->message)};
    }
    Made made = {keep(step, (GDestroyNotify)fc_llm_step_free),
                 keep(fc_llm_step_write(step, NULL), (GDestroyNotify)fc_workload_free), ""};
    for (int32_t i = 0; i < FC_LEN(warnings); i++)
        made.said = text_of("%s%s\n", made.said, fc_warning_at(warnings, i)->text);
    return made;
}

static Made make(int32_t nodes, const char *options)
{
    const Made made = try_on(text_of("--node h100 --nodes %d", nodes), options);
    ck_assert_msg(made.step, "%s: %s", options, made.said);
    return made;
}

static const char *complaint(const char *cluster, const char *options)
{
    const Made made = try_on(cluster, options);
    ck_assert_msg(!made.step, "%s was not refused", options);
    return made.said;
}

static const char *config(const char *text)
{
    return text_of("seq=64 global-batch=8 model=%s", scratch_file("config.json", text));
}

/* What one rank of a stage passes to calls of one kind; FC_SENDRECV counts sends. */
static double bytes_of(Made made, int32_t stage, const char *process_groups, FcCollective collective)
{
    const FcRankProgram *program = fc_workload_program(made.workload, stage);
    double bytes = 0;
    for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
        const FcOp *op = fc_program_op(program, i);
        if (fc_op_is_call(op) && op->kind != FC_OP_RECEIVE && op->collective == collective &&
            strcmp(fc_workload_process_groups(made.workload, op->process_groups)->name, process_groups) == 0)
            bytes += (double)op->bytes;
    }
    return bytes;
}

static double compute_s(Made made, const char *name)
{
    const FcRankProgram *program = fc_workload_program(made.workload, 0);
    double sum_s = 0;
    for (int32_t i = 0; i < FC_LEN(program->ops); i++)
        sum_s +=
            g_strcmp0(fc_program_op(program, i)->name, name) == 0 ? fc_program_op(program, i)->duration_s : 0;
    ck_assert_msg(sum_s > 0, "nothing is called %s", name);
    return sum_s;
}

static const char *first_group(Made made, const char *name)
{
    const char *text = "";
    for (int32_t i = 0; i < FC_LEN(made.workload->group_sets); i++) {
        const FcProcessGroups *process_groups = fc_workload_process_groups(made.workload, i);
        for (int32_t member = 0; strcmp(process_groups->name, name) == 0 && member < process_groups->size;
             member++)
            text = text_of("%s%d ", text, process_groups->ranks[member]);
    }
    return text;
}

TEST(named_models_have_their_published_parameter_counts)
{
    static const struct {
        const char *name;
        double parameters;
    } models[] = {{"llama3-8b", 8030261248},
                  {"Llama3-70B", 70553706496},
                  {"llama3-405b", 405853388800},
                  {"mixtral-8x7b", 46702792704},
                  {"deepseek-v3", 671026404352}};
    for (int32_t i = 0; i < FC_COUNT(models); i++)
        ck_assert_double_eq(make(1, text_of("model=%s tp=8", models[i].name)).workload->parameters,
                            models[i].parameters);
    assert_near(make(1, GPT3).workload->parameters, 174.6e9, 1e-3);
}

SHARED_TEST(hugging_face_configs_have_their_parameter_counts)
{
    const GPtrArray *rows = tsv_rows(SHARED "/samples/expected.tsv");
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(rows); i++) {
        char **row = rows->pdata[i];
        if (!g_str_has_prefix(row[0], "hf-config/") || strcmp(row[1], "parameters") != 0)
            continue;
        ck_assert_double_eq(make(1, text_of("model=" SHARED "/samples/%s", row[0])).workload->parameters,
                            g_ascii_strtod(row[2], NULL));
        count++;
    }
    ck_assert_int_ge(count, 6);
}

TEST(model_flops_are_six_a_weight_and_token_plus_causal_attention_in_any_layout)
{
    const double h = 12288;
    const double tokens = 16 * 2048;
    const double flops = tokens * (96 * (72 * h * h + 6 * 2048 * h) + 6 * h * 51200);
    const Made made = make(4, GPT3 "global-batch=16 tp=4 pp=2 cp=2 recompute=full precision=fp8");
    assert_near(made.workload->model_flops, flops, 1e-12);
    assert_near(make(1, GPT3 "global-batch=16 micro-batch=2").workload->model_flops, flops, 1e-12);
    ck_assert_double_eq(made.workload->tokens, tokens);
    ck_assert_double_eq(made.workload->peak_flops_per_s, 1979e12);
}

TEST(a_token_pays_only_for_its_active_experts)
{
    const double h = 4096;
    const double layer = 2.5 * h * h + h * 8 + 2 * 3 * h * 14336;
    assert_near(make(1, MIXTRAL "ep=8 global-batch=8").workload->model_flops / (8 * 4096),
                6 * (32 * (layer + 4096 * h) + h * 32000), 1e-12);
}

TEST(recomputation_repeats_the_forward_pass_or_only_its_attention)
{
    const Made none = make(1, LLAMA "global-batch=8");
    const FcLlmPricing pricing = fc_llm_step_pricing(none.step);
    const FcLlmOperator attention = {FC_LLM_ATTENTION, FC_LLM_SPLIT_OUT, .heads = 32,
                                     .kv_heads = 8,    .key_width = 128, .value_width = 128};
    const double backward_s = compute_s(none, LAYER " backward");
    assert_near(compute_s(make(1, LLAMA "global-batch=8 recompute=full"), LAYER " backward") - backward_s,
                compute_s(none, LAYER " forward"), 1e-9);
    assert_near(compute_s(make(1, LLAMA "global-batch=8 recompute=selective"), LAYER " backward") - backward_s,
                32 * fc_operator_cost(&pricing, &attention).forward.time_s, 1e-9);
}

TEST(pytorchs_selective_recomputation_keeps_attention_and_half_of_the_products_outputs)
{
    const double tokens = 4096;
    const Made made = make(1, LLAMA "global-batch=8 stack=pytorch recompute=selective");
    const double products = 6144 + 4096 + 2 * 14336 + 4096;
    ck_assert_double_eq(made.step->blocks[FC_LLM_OUTPUT_KIND + 1].kept_bytes,
                        2 * tokens * (4096 + 4096 + products / 2));
}

TEST(tensor_parallelism_sums_the_hidden_states_four_times_a_layer)
{
    const double states = 2.0 * 4096 * 4096;
    ck_assert_double_eq(
        bytes_of(make(1, LLAMA "global-batch=1 tp=8 no-sequence-parallel=true"), 0, "tp", FC_ALLREDUCE),
        (4 * 32 + 2) * states);
    ck_assert_double_eq(bytes_of(make(1, LLAMA "global-batch=1 tp=8 no-sequence-parallel=true recompute=full"),
                                 0, "tp", FC_ALLREDUCE),
                        (6 * 32 + 2) * states);
    const Made parallel = make(1, LLAMA "global-batch=1 tp=8");
    ck_assert_double_eq(bytes_of(parallel, 0, "tp", FC_REDUCESCATTER), (4 * 32 + 2) * states);
    ck_assert_double_eq(bytes_of(parallel, 0, "tp", FC_ALLGATHER), (6 * 32 + 3) * states);
}

TEST(context_parallelism_passes_keys_and_values_and_shares_gradients)
{
    const Made made = make(1, LLAMA "global-batch=1 cp=8");
    const double keys_and_values = 2.0 * 4096 * 2 * 8 * 128;
    ck_assert_double_eq(bytes_of(made, 0, "cp", FC_ALLGATHER), 2 * 32 * keys_and_values);
    ck_assert_double_eq(bytes_of(made, 0, "cp", FC_REDUCESCATTER), 32 * keys_and_values);
    ck_assert_double_eq(bytes_of(made, 0, "dp", FC_ALLREDUCE), 4 * made.workload->parameters);
}

TEST(under_context_parallelism_a_window_costs_no_more_and_passes_only_its_own_keys)
{
    const char *model =
        text_of("%s seq=65536", config(with_replaced(with_replaced(SMALL_CONFIG, "llama", "mistral"), "{",
                                                     "{\"sliding_window\": 128,")));
    const Made split = make(1, text_of("%s cp=8", model));
    ck_assert_double_eq(bytes_of(split, 0, "cp", FC_REDUCESCATTER), 8 * 2 * (2 * 128) * (2 * 64) * 2);
    const double whole_s = compute_s(make(1, model), "sliding attention, dense forward");
    ck_assert_double_le(
        compute_s(make(1, text_of("%s cp=8 micro-batch=8", model)), "sliding attention, dense forward"),
        1.001 * whole_s);
}

TEST(expert_parallelism_exchanges_tokens_four_times_a_layer_and_sums_only_its_own_experts)
{
    const Made made = make(1, MIXTRAL "global-batch=8 ep=4 imbalance=1.25");
    const double experts = 32.0 * 8 * 3 * 4096 * 14336;
    const double states = 2.0 * 4096 * 4096;
    ck_assert_double_eq(bytes_of(made, 0, "ep", FC_ALLTOALL), 4.0 * 32 * states * 2 * 1.25);
    ck_assert_double_eq(bytes_of(made, 0, "expert-dp", FC_ALLREDUCE), 4 * experts / 4);
    ck_assert_double_eq(bytes_of(made, 0, "dp", FC_ALLREDUCE), 4 * (made.workload->parameters - experts));
    ck_assert_str_eq(first_group(made, "ep"), "0 1 2 3 ");
    ck_assert_str_eq(first_group(made, "expert-dp"), "0 4 ");

    const Made tuned = make(1, MIXTRAL "global-batch=8 ep=4 stack=tuned");
    ck_assert_double_eq(bytes_of(tuned, 0, "ep", FC_DISPATCH), 2 * 32 * states);
    ck_assert_double_eq(bytes_of(tuned, 0, "ep", FC_COMBINE), 2 * 32 * states);
    ck_assert_double_eq(bytes_of(tuned, 0, "expert-dp", FC_ALLREDUCE), 2 * experts / 4);
}

TEST(experts_fold_over_tensor_and_context_ranks)
{
    const Made whole = make(2, MIXTRAL "global-batch=8 tp=2 cp=2 ep=8 expert-tp=1 imbalance=1");
    ck_assert_str_eq(first_group(whole, "ep"), "0 1 2 3 4 5 6 7 ");
    ck_assert_str_eq(first_group(whole, "expert-dp"), "0 8 ");
    ck_assert_str_eq(first_group(whole, "expert-tp"), "");
    ck_assert_int_eq(fc_llm_layout_span(&whole.step->layout), 8);
    /* Two micro-batches, of which each rank has a quarter of the tokens. */
    ck_assert_double_eq(bytes_of(whole, 0, "ep", FC_ALLTOALL), 2 * 4.0 * 32 * 2 * 1024 * 4096 * 2);
    ck_assert_double_eq(bytes_of(whole, 0, "expert-dp", FC_ALLREDUCE), 4 * 32.0 * 3 * 4096 * 14336);

    const Made split = make(2, MIXTRAL "global-batch=16 ep=2 expert-tp=4 pp=2 order=tp-ep-pp-dp");
    ck_assert_str_eq(first_group(split, "expert-tp"), "0 1 4 5 ");
    ck_assert_str_eq(first_group(split, "ep"), "0 8 ");
    ck_assert_int_eq(fc_llm_layout_span(&split.step->layout), 16);
    ck_assert_str_eq(first_group(make(2, MIXTRAL "global-batch=8 tp=2 cp=2 ep=4"), "ep"), "0 2 4 6 ");
}

TEST(each_zero_level_moves_and_keeps_what_it_should)
{
    const double weights = 8030261248.0;
    const double embedding = 128256.0 * 4096;
    const double output = embedding + 4096;
    /* Three micro-batches. ZeRO 3 turns round at both ends with the weights still there. */
    const double gathered[] = {0, weights, weights, 6 * weights - 3 * output - 2 * embedding};
    const double scattered[] = {0, weights, 3 * weights, 3 * weights};
    const double saved[] = {0, 12 * weights * 7 / 8, 16 * weights * 7 / 8 - 4 * output,
                            18 * weights * 7 / 8 - 8 * output};
    double unshared_bytes = 0;
    for (int32_t zero = 0; zero <= 3; zero++) {
        const Made made = make(1, text_of(LLAMA "global-batch=24 zero=%d", zero));
        unshared_bytes = zero == 0 ? made.workload->memory_bytes : unshared_bytes;
        ck_assert_double_eq(bytes_of(made, 0, "dp", FC_ALLREDUCE), zero == 0 ? 4 * weights : 0);
        ck_assert_double_eq(bytes_of(made, 0, "dp", FC_ALLGATHER), 2 * gathered[zero]);
        ck_assert_double_eq(bytes_of(made, 0, "dp", FC_REDUCESCATTER), 4 * scattered[zero]);
        ck_assert_double_eq(unshared_bytes - made.workload->memory_bytes, saved[zero]);
    }
}

TEST(hybrid_sharding_gathers_within_a_group_and_sums_its_shares_once_between_groups)
{
    const Made hybrid = make(4, LLAMA "global-batch=96 zero=3 shard-group=8");
    const Made one_node = make(1, LLAMA "global-batch=24 zero=3");
    ck_assert_str_eq(first_group(hybrid, "dp"), "0 1 2 3 4 5 6 7 ");
    ck_assert_str_eq(first_group(hybrid, "dp-replicas"), "0 8 16 24 ");
    ck_assert_double_eq(bytes_of(hybrid, 0, "dp", FC_ALLGATHER), bytes_of(one_node, 0, "dp", FC_ALLGATHER));
    ck_assert_double_eq(bytes_of(hybrid, 0, "dp-replicas", FC_ALLREDUCE), 4 * 8030261248.0 / 8);
    /* The only further memory is the buffers of one more communicator. */
    ck_assert_double_eq(hybrid.workload->memory_bytes - one_node.workload->memory_bytes, 588.0 * FC_MIB);

    const Made experts = make(4, MIXTRAL "global-batch=32 zero=3 ep=4 shard-group=8");
    ck_assert_str_eq(first_group(experts, "expert-dp"), "0 4 ");
    ck_assert_str_eq(first_group(experts, "expert-dp-replicas"), "0 8 16 24 ");
}

TEST(dualpipe_holds_two_stages_on_a_gpu_and_feeds_both_ends)
{
    const Made made = make(1, GPT3 "stack=deepseek pp=8 global-batch=32");
    const double states = 2.0 * 2048 * 12288;
    ck_assert_double_eq(bytes_of(made, 0, "pp-forward", FC_SENDRECV), 16 * states);
    ck_assert_double_eq(bytes_of(made, 0, "pp-reverse-forward", FC_SENDRECV), 0);
    ck_assert_double_eq(bytes_of(made, 7, "pp-reverse-forward", FC_SENDRECV), 16 * states);
    ck_assert_str_eq(first_group(made, "dualpipe"), "0 7 ");
    double bytes = 0;
    for (int32_t stage = 0; stage < 8; stage++)
        bytes += bytes_of(made, stage, "dualpipe", FC_ALLREDUCE);
    ck_assert_double_eq(bytes, 2 * 4 * made.workload->parameters);
}

TEST(a_prediction_layer_runs_on_the_last_stage_and_takes_a_layers_place)
{
    const char *three = with_replaced(SMALL_CONFIG, "\"num_hidden_layers\": 2",
                                      "\"num_nextn_predict_layers\": 1, \"num_hidden_layers\": 3");
    const Made made = make(1, text_of("%s pp=2", config(three)));
    ck_assert_int_eq(FC_LEN(made.step->stages[0].slots), 3);
    ck_assert_int_eq(FC_LEN(made.step->stages[1].slots), 3);
    ck_assert_int_eq(fc_llm_stage_slot(&made.step->stages[1], 1)->kind, FC_LLM_OUTPUT_KIND);
}

TEST(a_power_cap_slows_arithmetic_and_leaves_the_peak_that_mfu_is_of)
{
    const Made free = make(1, LLAMA "global-batch=8");
    const Made capped = make(1, LLAMA "global-batch=8 power-cap=400");
    ck_assert_double_gt(compute_s(capped, LAYER " forward"), 1.1 * compute_s(free, LAYER " forward"));
    ck_assert_double_eq(compute_s(capped, "optimizer"), compute_s(free, "optimizer"));
    ck_assert_double_eq(capped.workload->peak_flops_per_s, free.workload->peak_flops_per_s);
    ck_assert_double_eq(compute_s(make(1, LLAMA "global-batch=8 power-cap=700"), LAYER " forward"),
                        compute_s(free, LAYER " forward"));
}

TEST(a_profile_adds_a_stack_and_an_unfused_one_is_slower)
{
    const char *profile =
        scratch_file("ours.ini", "format = 1\n[stack eager]\nlike = pytorch\nfusion = none\n");
    const char *cluster = text_of("--node h100 --profile %s", profile);
    const double ratio = compute_s(try_on(cluster, LLAMA "stack=eager"), LAYER " forward") /
                         compute_s(try_on(cluster, LLAMA "stack=pytorch"), LAYER " forward");
    ck_assert_msg(ratio > 1.1 && ratio < 1.4, "%g", ratio);
}

TEST(the_first_stage_keeps_activations_for_a_whole_pipeline_of_micro_batches)
{
    const double s = 2048;
    const double h = 12288;
    /* The context, and for TP and PP 32 channels of two connections with a FIFO for each protocol. */
    const double runtime = round(1.3 * FC_GIB) + 2 * 32 * 2 * (524288 + 4915200 + 4194304.0);
    const double states = runtime + 18 * (12 * (12 * h * h / 8 + 2 * h) + 51200 * h / 8);
    const char *layout = GPT3 "tp=8 pp=8 global-batch=16 attention=plain";
    /* As in arXiv 2205.05198, without the two masks of dropout on the residuals. */
    const double scores = 5 * 96 * s * s / 8;
    const Made plain = make(8, text_of("%s no-sequence-parallel=true", layout));
    assert_near(plain.workload->memory_bytes, states + 96 * (s * h * (8 + 24.0 / 8) + scores), 1e-12);
    ck_assert(!fc_workload_fits(plain.workload));
    const Made selective = make(8, text_of("%s recompute=selective", layout));
    assert_near(selective.workload->memory_bytes, states + 96 * s * h * 32 / 8 + scores, 1e-12);
    ck_assert(fc_workload_fits(selective.workload));
    assert_near(make(8, text_of("%s recompute=full", layout)).workload->memory_bytes,
                states + (96 * 2 + 32) * s * h / 8 + scores, 1e-12);
}

TEST(a_sliding_window_leaves_out_the_pairs_of_tokens_beyond_it)
{
    const char *mistral = with_replaced(SMALL_CONFIG, "llama", "mistral");
    const double whole = make(1, config(with_replaced(mistral, "{", "{\"sliding_window\": 64,"))).step->flops;
    const double half = make(1, config(with_replaced(mistral, "{", "{\"sliding_window\": 32,"))).step->flops;
    /* 8 sequences and 2 layers each lose a triangle of side 32, at 12 FLOPs a pair and hidden element. */
    assert_near(whole - half, 8 * 2 * (32 * 32 / 2.0) * 12 * 64, 1e-12);
    const char *one = "{\"sliding_window\": 32, \"layer_types\": [\"sliding_attention\", \"full_attention\"],";
    assert_near(make(1, config(with_replaced(mistral, "{", one))).step->flops, (whole + half) / 2, 1e-12);
}

TEST(the_usual_batch_is_four_million_tokens_in_whole_rounds_of_the_pipeline)
{
    ck_assert_double_eq(make(2, LLAMA "tp=2").workload->tokens, 1 << 22);
    ck_assert_double_eq(make(3, LLAMA "tp=2 pp=3").workload->tokens, 4096.0 * 4 * 258);
    ck_assert_double_eq(make(256, LLAMA "pp=2").workload->tokens, 4096.0 * 1024 * 2);
}

TEST(an_interleaved_pipeline_sends_once_a_chunk_and_ties_its_ends)
{
    const Made made = make(1, GPT3 "tp=2 pp=4 vp=3 global-batch=8");
    const double share = 2.0 * 2048 * 12288 / 2;
    ck_assert_int_eq(FC_LEN(made.workload->programs), 4);
    ck_assert_double_eq(bytes_of(made, 0, "pp-forward", FC_SENDRECV), 8 * 3 * share);
    ck_assert_double_eq(bytes_of(made, 0, "pp-backward", FC_SENDRECV), 8 * 2 * share);
    ck_assert_double_eq(bytes_of(made, 3, "pp-forward", FC_SENDRECV), 8 * 2 * share);
    ck_assert_double_eq(bytes_of(made, 3, "embedding", FC_ALLREDUCE), 4.0 * 51200 * 12288 / 2);
    ck_assert_str_eq(first_group(made, "embedding"), "0 6 ");
}

TEST(uneven_stages_spare_the_two_ends_first)
{
    const FcLlmLayout layout = {.pp = 16, .vp = 8};
    for (int32_t chunk = 0; chunk < 128; chunk++)
        ck_assert_int_eq(fc_llm_chunk_layers(&layout, 126, chunk), chunk > 0 && chunk < 127);
    const Made made = make(3, LLAMA "pp=3");
    double bytes = 0;
    for (int32_t stage = 0; stage < 3; stage++)
        bytes += bytes_of(made, stage, "dp", FC_ALLREDUCE);
    ck_assert_double_eq(bytes, 4 * made.workload->parameters);
}

TEST(order_lays_ranks_out_innermost_first)
{
    ck_assert_str_eq(first_group(make(1, LLAMA "tp=2 pp=2"), "dp"), "0 2 ");
    const Made made = make(1, LLAMA "tp=2 pp=2 order=pp-tp-dp");
    ck_assert_str_eq(first_group(made, "tp"), "0 2 ");
    ck_assert_str_eq(first_group(made, "dp"), "0 4 ");
    ck_assert_int_eq(made.workload->program_of[5], 1);
}

TEST(the_slowest_gpu_sets_the_pace_and_the_smallest_the_memory)
{
    const Made made = try_on(scratch_file("mixed.xml", "<cluster format='1'><nodes count='1' node='h100'/>"
                                                       "<nodes count='1' node='h20'/></cluster>"),
                             LLAMA "global-batch=16");
    assert_mentions(made.said, "slowest, h20");
    ck_assert_double_eq(made.workload->capacity_bytes, 80.0 * FC_GIB);
    ck_assert_double_eq(compute_s(made, LAYER " forward"),
                        compute_s(try_on("--node h20 --nodes 2", LLAMA "global-batch=16"), LAYER " forward"));
}

TEST(a_bad_layout_is_refused_with_a_remedy)
{
    static const char *const cases[][2] = {
        {"tp=2", "give --model"},
        {"model=lama3-8b", "did you mean \"llama3-8b\""},
        {LLAMA "tp=5", "does not divide the job's 24"},
        {LLAMA "tp=3", "32 attention heads"},
        {LLAMA "tp=2 dp=4", "give --dp 12"},
        {LLAMA "ep=2", "the model is dense"},
        {MIXTRAL "ep=3", "8 experts"},
        {MIXTRAL "tp=8 ep=2", "the 24 of a pipeline stage"},
        {LLAMA "expert-tp=2", "the model is dense"},
        {MIXTRAL "ep=2 imbalance=3", "more than 2 times the mean"},
        {MIXTRAL "ep=8 imbalance=5", "more than 4 times the mean"},
        {LLAMA "shard-group=8", "give --zero"},
        {LLAMA "zero=3 shard-group=5", "the 24 ranks that have the same weights"},
        {LLAMA "stack=deepseek pp=3", "an even --pp"},
        {LLAMA "stack=deepseek pp=4 global-batch=24", "from 48 up"},
        {LLAMA "stack=megatorn", "did you mean \"megatron\""},
        {LLAMA "overlap=tp,none", "none alone"},
        {LLAMA "power-cap=20", "nothing to compute with"},
        {LLAMA "precision=fp4", "h100 has no fp4"},
        {MIXTRAL "tp=2 no-sequence-parallel=true", "need sequence parallelism"},
        {LLAMA "vp=2", "give --pp"},
        {LLAMA "pp=12 vp=3", "keep their product to 34"},
        {LLAMA "global-batch=25", "multiple of 24"},
        {LLAMA "pp=4 vp=2 global-batch=6", "multiple of 24"},
        {LLAMA "cp=3", "3 pieces"},
        {LLAMA "tp=2 order=dp-pp", "does not place tp"},
        {LLAMA "order=dp-dp", "twice"},
        {LLAMA "global-batch=2147483640", "million operations"},
        {LLAMA "micro-batch=1000000", "1 TiB"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(complaint("--node h100 --nodes 3", cases[i][0]), cases[i][1]);
    assert_mentions(complaint("--node a100", LLAMA "precision=fp8"), "a100 has no fp8");
    assert_mentions(complaint("--node host", LLAMA), "`tflops`");
}

TEST(a_config_is_read_as_people_save_it)
{
    const double parameters = 2 * (4 * 64 * 64 + 3 * 64 * 128 + 2 * 64) + 2 * 100 * 64 + 64;
    ck_assert_double_eq(make(1, config("\xef\xbb\xbf" SMALL_CONFIG "\r\n")).workload->parameters, parameters);
    const Made nested =
        make(1, config("{\"vision_config\": {\"hidden_size\": 8}, \"text_config\": " SMALL_CONFIG "}"));
    ck_assert_double_eq(nested.workload->parameters, parameters);
    assert_mentions(nested.said, "the vision model is left out");
    const char *tied = with_replaced(SMALL_CONFIG, "{", "{\"tie_word_embeddings\": true, \"head_dim\": null,");
    ck_assert_double_eq(make(1, config(tied)).workload->parameters, parameters - 100 * 64);
}

TEST(what_a_config_gets_wrong_or_asks_beyond_the_model_is_said)
{
    static const char *const refused[][3] = {
        {"64,", "64", "config.json:4: "},
        {"64,", "-1,", "config.json:3: hidden_size"},
        {"llama", "yak", "\"yak\" is not known"},
        {"vocab_size", "pad_token_id", "no \"vocab_size\""},
        {"{", "{\"num_key_value_heads\": 3,", "does not divide the 4 heads"},
        {"{", "{\"num_experts\": 4,", "no \"num_experts_per_tok\""},
        {"{", "{\"decoder_sparse_step\": 2,", "is not modelled"},
    };
    for (int32_t i = 0; i < FC_COUNT(refused); i++)
        assert_mentions(
            complaint("--node h100", config(with_replaced(SMALL_CONFIG, refused[i][0], refused[i][1]))),
            refused[i][2]);
}
