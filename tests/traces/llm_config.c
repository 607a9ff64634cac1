/* A config.json is read as the layers that it describes, or refused by key. */
#include "base/scan.h"
#include "tests/support.h"
#include "traces/llm/config.h"
#include "traces/llm/config/source.h"

#define STEP "replay --node h100 --gpus-per-node 1 --global-batch 1 --model %s"
#define EXPERTS "'num_experts': 8, 'num_experts_per_tok': 2, 'moe_intermediate_size': 32"
#define LATENT                                                                                                 \
    "'q_lora_rank': 24, 'kv_lora_rank': 16, 'qk_nope_head_dim': 8, 'qk_rope_head_dim': 4, 'v_head_dim': 8"

/* The weights of the parts of that config's layers, each with its norm. */
enum {
    HIDDEN = 64,
    ATTENTION = HIDDEN + 4 * HIDDEN * HIDDEN,
    NETWORK = HIDDEN + 3 * HIDDEN * 128,
};

/* `more` has single quotes for double ones. */
static const char *config(const char *type, const char *more)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(more), "'", '"');
    return scratch_file(
        "config.json",
        text_of("{\"model_type\": \"%s\", \"num_hidden_layers\": 4.0, \"hidden_size\": 6.4e1,\n"
                "\"num_attention_heads\": 4, \"intermediate_size\": 128, \"vocab_size\": 100%s%s}",
                type, *more ? ",\n" : "", quoted));
}

static const FcLlm *llm_of(const char *model)
{
    g_autoptr(GError) error = NULL;
    const FcLlm *llm = fc_llm_open(&(FcSetting){"model", (char *)model, FC_OPTION}, NULL, &error);
    ck_assert_msg(llm, "%s", error ? error->message : "");
    return llm;
}

static const char *complaint_of(const char *model)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!fc_llm_open(&(FcSetting){"model", (char *)model, FC_OPTION}, NULL, &error));
    return text_of("%s", error->message);
}

static int32_t kind_of(const FcLlm *llm, int32_t layer)
{
    return FC_ITEMS(llm->layers, int32_t)[layer];
}

static double weights_of(const FcLlm *llm, int32_t layer)
{
    return fc_llm_kind_parameters(llm, kind_of(llm, layer));
}

/* The layer's last operator of a kind, or NULL. */
static const FcLlmOperator *operator_of(const FcLlm *llm, int32_t layer, FcLlmOperatorKind kind)
{
    const GArray *operators = fc_llm_kind(llm, kind_of(llm, layer))->operators;
    for (int32_t i = FC_LEN(operators) - 1; i >= 0; i--)
        if (FC_ITEMS(operators, FcLlmOperator)[i].kind == kind)
            return &FC_ITEMS(operators, FcLlmOperator)[i];
    return NULL;
}

/* For each of four layers, 1 if its kind's name has the word. */
static const char *layers_with(const FcLlm *llm, const char *word)
{
    char flags[5] = "";
    for (int32_t i = 0; i < 4; i++)
        flags[i] = strstr(fc_llm_kind(llm, kind_of(llm, i))->name, word) ? '1' : '0';
    return text_of("%s", flags);
}

TEST(whole_numbers_may_have_decimals_and_harmless_keys_pass_in_silence)
{
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    const char *path =
        config("llama", "'rope_theta': 5e5, 'limit_scale': [0.0, Infinity], 'unsloth_fixed': true, "
                        "'quantization_config': {'bits': 4}, 'mlp_only_layers': [], 'moe_k': 0, "
                        "'attention_softmax_in_fp32': true, 'num_nextn_predict_layers': 1");
    const FcLlm *llm = fc_llm_open(&(FcSetting){"model", (char *)path, FC_OPTION}, warnings, NULL);
    ck_assert(llm && FC_LEN(warnings) == 0 && FC_LEN(llm->layers) == 4 && llm->hidden == HIDDEN);
    assert_mentions(refusal(STEP, config("llama", "'head_dim': 32.5")), "config.json:3: head_dim");
}

TEST(a_vision_model_is_left_out_with_a_warning_and_the_text_config_comes_first)
{
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    const char *path =
        config("llava", "'vision_config': {'depth': 2}, 'text_config': {'model_type': 'llama', 'n_embd': 32}");
    const FcLlm *llm = fc_llm_open(&(FcSetting){"model", (char *)path, FC_OPTION}, warnings, NULL);
    ck_assert(llm && llm->hidden == 32 && FC_LEN(warnings) == 1);
    assert_mentions(fc_warning_at(warnings, 0)->text, "the vision model is left out");
}

TEST(what_a_config_leaves_out_comes_from_its_architecture)
{
    ck_assert(operator_of(llm_of(config("starcoder2", "")), 0, FC_LLM_ACTIVATION));
    ck_assert_int_eq(operator_of(llm_of(config("gemma", "")), 0, FC_LLM_ATTENTION)->key_width, 256);
    ck_assert(
        operator_of(llm_of(config("yak", "'architectures': ['GPTNeoXForCausalLM']")), 0, FC_LLM_ACTIVATION));
    assert_mentions(complaint_of(config("mixtral", "")), "no \"num_local_experts\"");
    assert_mentions(complaint_of(config("yak", "")), "model_type \"yak\" is not known");
}

TEST(a_key_may_be_repeated_under_another_name)
{
    const FcLlm *llm = llm_of(config("nemotron", "'head_dim': 8, 'kv_channels': 8"));
    ck_assert_int_eq(operator_of(llm, 0, FC_LLM_ATTENTION)->key_width, 8);
    assert_mentions(complaint_of(config("nemotron", "'head_dim': 8, 'kv_channels': 16")), "under another name");
}

TEST(structure_that_is_not_modelled_is_refused_by_its_key)
{
    static const char *const cases[][3] = {
        {"llama", "'zero_expert_num': 64, 'loops': 8",
         "config.json:3: the model has structure that is not modelled: zero_expert_num, loops;"},
        {"llama", "'moe_intermediate_size': 32", "moe_intermediate_size"},
        {"llama", "'v_head_dim': 8", "v_head_dim"},
        {"llama", "'index_topk': 8", "index_topk"},
        {"llama", "'attention_chunk_size': 8", "attention_chunk_size"},
        {"llama", "'hybrid_override_pattern': 'M-M*'", "hybrid_override_pattern"},
        {"llama", "'layer_types': ['linear_attention']",
         "\"linear_attention\", which is not modelled for llama"},
        {"llama", "'attn_type_list': [1, 0, 1, 0]", "attn_type_list"},
        {"llama", "'multi_query': true", "multi_query"},
        {"llama", "'ffn_config': {'moe_top_k': 4}", "ffn_config"},
        {"llama", "'block_configs': [{'ffn': {'replace_with_linear': true}}]",
         "block_configs.ffn.replace_with_linear"},
        {"llama", "'num_key_value_heads': 3", "does not divide the 4 heads"},
        {"nemotron_h", "'hybrid_override_pattern': '*-X-'", "has a layer \"X\""},
        {"nemotron_h", "'hybrid_override_pattern': '*-'", "give a letter for each layer"},
        {"nemotron_h", "'hybrid_override_pattern': '*E*E'", "no \"num_local_experts\""},
        {"mixtral", "'num_experts': 8, 'moe_topk': [1, 2, 2, 2]", "moe_topk=\"[1,2,2,2]\" cannot differ"},
        {"mixtral", EXPERTS ", 'n_group': 3, 'topk_group': 2", "n_group=\"3\" does not divide"},
        {"mixtral", EXPERTS ", 'n_group': 8, 'topk_group': 1", "too few experts"},
        {"mixtral", EXPERTS ", 'mlp_layer_types': ['other']", "mlp_layer_types"},
        {"mixtral", EXPERTS ", 'n_shared_experts': 2, 'share_expert_dim': 32", "one shared expert or of all"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(complaint_of(config(cases[i][0], cases[i][1])), cases[i][2]);
}

TEST(the_layers_with_a_window_follow_from_the_keys_and_the_architecture)
{
    static const struct {
        const char *type, *keys;
        int32_t of_four;
    } cases[] = {
        {"mistral", "", 4},
        {"qwen2", "", 0},
        {"qwen2", ", 'use_sliding_window': true", 0},
        {"qwen2", ", 'use_sliding_window': true, 'max_window_layers': 1", 3},
        {"qwen2_moe",
         ", 'use_sliding_window': true, 'max_window_layers': 1, 'num_experts': 2, 'num_experts_per_tok': 1", 1},
        {"gemma2", ", 'sliding_window_size': 32", 2},
        {"gemma3_text", "", 4},
        {"gemma3_text", ", 'sliding_window_pattern': 3", 3},
        {"exaone4", ", 'sliding_window_pattern': 'GGL'", 1},
        {"smollm3", ", 'use_sliding_window': true", 1},
        {"smollm3", ", 'use_sliding_window': true, 'no_rope_layers': [1, 0, 0, 0]", 3},
        {"gemma2",
         ", 'layer_types': ['full_attention', 'sliding_attention', 'full_attention', 'full_attention']", 1},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        const FcLlm *llm = llm_of(config(cases[i].type, text_of("'sliding_window': 32%s", cases[i].keys)));
        int32_t tokens = 0;
        for (int32_t layer = 0; layer < 4; layer++)
            tokens += operator_of(llm, layer, FC_LLM_ATTENTION)->window;
        ck_assert_msg(tokens == 32 * cases[i].of_four, "%s%s: %d", cases[i].type, cases[i].keys, tokens);
    }
    const char *two = "'sliding_window': 32, 'layer_types': ['full_attention', 'sliding_attention']";
    assert_mentions(complaint_of(config("ministral", two)), "layer_types lists 2 layers, and the model has 4");
}

TEST(experts_are_in_the_layers_that_each_family_s_keys_name)
{
    static const char *const cases[][2] = {
        {"'first_k_dense_replace': 1", "0111"},
        {"'moe_layer_freq': 2", "1010"},
        {"'moe_layer_freq': [0, 1, 1, 0]", "0110"},
        {"'interleave_moe_layer_step': 2", "0101"},
        {"'mlp_only_layers': [2]", "1101"},
        {"'moe_layers_enum': '0,3'", "1001"},
        {"'moe_layer_start_index': 1, 'moe_layer_end_index': 2", "0110"},
        {"'moe_layer_end_index': -1", "1111"},
        {"'expert_layer_period': 3, 'expert_layer_offset': 2", "0010"},
        {"'mlp_layer_types': ['dense', 'dense', 'sparse', 'sparse']", "0011"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        ck_assert_str_eq(
            layers_with(llm_of(config("mixtral", text_of(EXPERTS ", %s", cases[i][0]))), "experts"),
            cases[i][1]);
}

TEST(a_gpt_layer_has_the_textbook_weights_flops_activations_and_cache)
{
    const double h = 12288, sequence = 2048;
    const FcLlm *llm = llm_of("gpt3-175b");
    const int32_t kind = kind_of(llm, 0);
    ck_assert(FC_LEN(llm->kinds) == 3 && fc_llm_kind_count(llm, kind) == 96);
    ck_assert_double_eq(fc_llm_parameters(llm), 96 * (12 * h * h + 2 * h) + 51200 * h + h);
    ck_assert_double_eq(fc_llm_kind_flops(llm, kind, sequence), 24 * h * h + 2 * sequence * h);
    ck_assert_double_eq(fc_llm_kind_activation_bytes(llm, kind), 32 * h);
    ck_assert_double_eq(fc_llm_cache_bytes(llm, sequence, 1), 96 * 2 * h * sequence);
}

TEST(latent_experts_send_the_latent_and_only_the_chosen_ones_are_active)
{
    const FcLlm *llm = llm_of(config("mixtral", EXPERTS ", 'moe_latent_size': 16, 'n_shared_experts': 2, "
                                                        "'n_group': 4, 'topk_group': 2"));
    const double expert = 3 * 16 * 32, rest = ATTENTION + HIDDEN * (1 + 8 + 2 * 16 + 3 * 2 * 32);
    ck_assert_int_eq(operator_of(llm, 0, FC_LLM_DISPATCH)->out, 16);
    ck_assert(llm->expert_groups == 4 && llm->active_groups == 2);
    ck_assert_double_eq(weights_of(llm, 0), rest + 8 * expert);
    ck_assert_double_eq(fc_llm_active_parameters(llm), 4 * (rest + 2 * expert) + HIDDEN * (1 + 100));
}

TEST(the_mean_of_a_query_s_keys_is_the_mean_over_its_positions)
{
    static const FcLlmOperator cases[] = {
        {FC_LLM_ATTENTION, .window = 0},
        {FC_LLM_ATTENTION, .window = 300},
        {FC_LLM_ATTENTION, .window = 300, .is_chunked = true},
        {FC_LLM_ATTENTION, .window = 3000, .is_chunked = true},
        {FC_LLM_ATTENTION, .top_keys = 200},
        {FC_LLM_ATTENTION, .compression = 4, .top_keys = 100, .recent_keys = 64},
    };
    static const double last_keys[] = {1000, 300, 100, 1000, 200, 164};
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        double sum = 0;
        for (int32_t position = 0; position < 1000; position++)
            sum += fc_llm_keys_at(&cases[i], position + 0.5);
        assert_near(fc_llm_mean_keys(&cases[i], 1000), sum / 1000, 1e-9);
        ck_assert_double_eq(fc_llm_keys_at(&cases[i], 1000), last_keys[i]);
    }
}

TEST(llama_4_attends_within_chunks_except_in_its_layers_without_positions)
{
    ck_assert_str_eq(layers_with(llm_of(config("llama4_text", EXPERTS)), "chunked"), "1110");
    ck_assert_str_eq(
        layers_with(llm_of(config("llama4_text", EXPERTS ", 'attention_chunk_size': null")), "chunked"),
        "0000");
}

TEST(sparse_attention_caches_its_latent_and_its_indexer_s_key)
{
    const FcLlm *llm =
        llm_of(config("deepseek_v32", LATENT ", 'index_topk': 10, 'index_n_heads': 2, 'index_head_dim': 6, "
                                             "'index_topk_freq': 2"));
    const double indexer = HIDDEN * (6 + 2) + 24 * 2 * 6;
    ck_assert_str_eq(layers_with(llm, "indexer"), "1101");
    ck_assert_double_eq(weights_of(llm, 2), HIDDEN + HIDDEN * (24 + 16 + 4) + 24 + 16 + 24 * 4 * 12 +
                                                16 * 4 * 16 + 4 * 8 * HIDDEN + NETWORK);
    ck_assert_double_eq(fc_llm_kind_flops(llm, kind_of(llm, 0), 100) -
                            fc_llm_kind_flops(llm, kind_of(llm, 2), 100),
                        2 * indexer + 2 * 2 * 6 * 50);
    ck_assert_double_eq(fc_llm_operator_flops(operator_of(llm, 0, FC_LLM_ATTENTION), 100),
                        2 * 4 * (12 + 8) * 9.5);
    ck_assert_double_eq(fc_llm_cache_bytes(llm, 100, 2), 100 * 2 * (4 * (16 + 4) + 3 * 6));
}

TEST(attention_to_picked_blocks_has_an_indexer_in_the_listed_layers)
{
    const FcLlm *llm = llm_of(config(
        "llama", "'sparse_attention_config': {'sparse_topk_blocks': 3, 'sparse_block_size': 8, "
                 "'sparse_index_dim': 6, 'sparse_num_index_heads': 2, 'sparse_attention_freq': [0, 1, 1, 1]}"));
    ck_assert_int_eq(operator_of(llm, 1, FC_LLM_ATTENTION)->top_keys, 24);
    ck_assert_double_eq(weights_of(llm, 1) - weights_of(llm, 0), HIDDEN * (2 + 1) * 6);
}

TEST(compressed_attention_caches_a_window_and_a_key_for_each_span)
{
    const FcLlm *llm = llm_of("deepseek-v4-flash");
    const FcLlmCache plain = fc_llm_kind_cache(llm, kind_of(llm, 0), 4096, 1);
    const FcLlmCache indexed = fc_llm_kind_cache(llm, kind_of(llm, 2), 4096, 1);
    ck_assert(plain.token_bytes == 0 && plain.window_bytes == 128 * 512 && indexed.window_bytes == 128 * 512);
    ck_assert_double_eq(indexed.token_bytes, (512 + 128) / 4.0);
    ck_assert_double_eq(fc_llm_kind_cache(llm, kind_of(llm, 3), 4096, 1).token_bytes, 512 / 128.0);
    ck_assert_int_eq(llm->hidden, 16384);
}

TEST(a_scan_has_the_weights_of_its_form_and_a_state_of_fixed_size)
{
    static const struct {
        const char *type, *keys, *layers;
        int32_t weights, products, states, convolved;
    } cases[] = {
        {"jamba", "'mamba_d_state': 8, 'attn_layer_period': 2, 'attn_layer_offset': 1, " EXPERTS, "0101",
         128 * (3 * HIDDEN + 4 + (4 + 16) + 4 + 8), 2, 128 * 8, 128},
        {"granitemoehybrid",
         "'mamba_n_heads': 8, 'mamba_d_head': 16, 'mamba_n_groups': 2, 'mamba_d_state': 8, "
         "'layer_types': ['mamba', 'attention', 'mamba', 'mamba']",
         "0100", HIDDEN * (3 * 128 + 32 + 8) + 4 * 160, 2, 128 * 8, 160},
        {"qwen3_5_text",
         "'linear_num_value_heads': 4, 'linear_num_key_heads': 2, 'linear_key_head_dim': 8, "
         "'linear_value_head_dim': 16",
         "0001", HIDDEN * (3 * 64 + 32 + 8) + 4 * 96, 3, 64 * 8, 96},
        {"kimi_linear",
         "'linear_attn_config': {'num_heads': 4, 'head_dim': 8, 'kda_layers': [1, 2, 4], "
         "'full_attn_layers': [3]}",
         "0010", HIDDEN * (4 * 32 + 4) + 2 * 8 * (HIDDEN + 32) + 4 * 96, 3, 32 * 8, 96},
        {"minimax_m1", "'head_dim': 8, 'attn_type_list': [0, 0, 1, 1], 'first_k_dense_replace': 1, " EXPERTS,
         "0011", HIDDEN * 5 * 32, 2, 32 * 8, 0},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        const FcLlm *llm = llm_of(config(cases[i].type, cases[i].keys));
        const FcLlmCache cache = fc_llm_kind_cache(llm, kind_of(llm, 0), 1000, 2);
        ck_assert_str_eq(layers_with(llm, "full attention"), cases[i].layers);
        ck_assert_double_eq(weights_of(llm, 0), HIDDEN + cases[i].weights + NETWORK);
        ck_assert_double_eq(fc_llm_operator_flops(operator_of(llm, 0, FC_LLM_SCAN), 1000),
                            2 * cases[i].products * cases[i].states);
        ck_assert_double_eq(cache.token_bytes + cache.window_bytes, 0);
        ck_assert_double_eq(cache.state_bytes, 4 * cases[i].states + 2 * 3 * cases[i].convolved);
    }
}

TEST(layers_may_differ_in_their_heads_and_widths)
{
    const FcLlm *listed = llm_of(config("llama", "'num_key_value_heads': [4, 1.0, 4.0, 1]"));
    ck_assert(FC_LEN(listed->kinds) == 4 &&
              weights_of(listed, 0) - weights_of(listed, 1) == HIDDEN * 2 * 3 * 16);

    const FcLlm *sliding = llm_of(config(
        "mistral", "'sliding_window': 8, 'sliding_window_pattern': 2, 'head_dim': 16, "
                   "'attention_other_setting': {'num_attention_heads': 8}, 'use_head_wise_attn_gate': true"));
    ck_assert_double_eq(weights_of(sliding, 0) - weights_of(sliding, 1), HIDDEN * 4 * (2 * 16 + 1));

    const FcLlm *searched =
        llm_of(config("nemotron-nas", "'block_configs': [{'attention': {'n_heads_in_group': 2}}, "
                                      "{'attention': {'no_op': true}}, {'attention': {}}, {'attention': {}}]"));
    ck_assert_double_eq(weights_of(searched, 0), ATTENTION - HIDDEN * HIDDEN + NETWORK);
    ck_assert_double_eq(weights_of(searched, 1), NETWORK);
}

TEST(gemma_s_last_layers_reuse_earlier_keys_and_every_layer_has_its_own_input)
{
    const FcLlm *llm = llm_of(config(
        "gemma4_text",
        "'head_dim': 16, 'global_head_dim': 16, 'num_kv_shared_layers': 1, "
        "'use_double_wide_mlp': true, 'hidden_size_per_layer_input': 8, 'vocab_size_per_layer_input': 100"));
    ck_assert_double_eq(fc_llm_cache_bytes(llm, 10, 1), 3 * 10 * 2 * HIDDEN);
    ck_assert_double_eq(weights_of(llm, 0), ATTENTION + 2 * 16 + NETWORK + 3 * HIDDEN + 8 * (100 + 3 * HIDDEN));
    ck_assert_double_eq(weights_of(llm, 3) - weights_of(llm, 0), HIDDEN * (3 * 128 - 2 * HIDDEN));
}

TEST(a_prediction_layer_shares_the_embedding_and_the_output_and_is_no_part_of_the_size)
{
    const double size = fc_llm_parameters(llm_of(config("llama", "")));
    const FcLlm *llm = llm_of(config("llama", "'num_nextn_predict_layers': 2"));
    const int32_t kind = FC_ITEMS(llm->prediction_layers, int32_t)[0];
    ck_assert(fc_llm_kind_count(llm, kind) == 2 && fc_llm_parameters(llm) == size);
    ck_assert_double_eq(fc_llm_kind_parameters(llm, kind), ATTENTION + NETWORK + HIDDEN * (2 * HIDDEN + 3));
    ck_assert_double_eq(fc_llm_kind_flops(llm, kind, 8) - fc_llm_kind_flops(llm, kind_of(llm, 0), 8),
                        2 * HIDDEN * (2 * HIDDEN + 100));
}

/* As in "qwen3-30b-a3b", but not in "8x7b". Llama 4's name has only its active size. */
static void check_stated_size(const char *name, const FcLlm *llm)
{
    g_auto(GStrv) total = fc_scan("-(\\d+)b(?!-\\d+e)", name);
    g_auto(GStrv) active = fc_scan("-(?|a(\\d+)b|(\\d+)b-\\d+e)", name);
    if (total)
        assert_near(fc_llm_parameters(llm), 1e9 * fc_scanned_count(total[1]), 0.1);
    if (active)
        assert_near(fc_llm_active_parameters(llm), 1e9 * fc_scanned_count(active[1]), 0.1);
}

TEST(each_named_model_has_the_size_in_its_name)
{
    g_auto(GStrv) names = fc_llm_names();
    ck_assert(g_strv_contains((const char *const *)names, "llama3.1-8b"));
    for (char **name = names; *name; name++)
        check_stated_size(*name, llm_of(*name));
    assert_mentions(complaint_of("qwen3.5-35b-a3"), "did you mean \"qwen3.5-35b-a3b\"?");
}

SHARED_TEST(each_published_config_has_its_published_size)
{
    static const struct {
        const char *file, *name;
        double billions;
    } models[] = {
        {"DeepSeek-V3.2", "deepseek-v3.2", 671},
        {"DeepSeek-V4-Flash", "deepseek-v4-flash", 284},
        {"GLM-5", "glm-5", 744},
        {"Kimi-K2-Instruct", "kimi-k2", 1026},
        {"Llama-4-Maverick-17B-128E-Instruct", "llama4-maverick", 400},
        {"MiMo-V2-Flash", NULL, 309},
        {"NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", "nemotron3-nano", 31.6},
        {"NVIDIA-Nemotron-3-Super-120B-A12B-FP8", "nemotron3-super", 120},
        {"Nemotron-H-56B-Base-8K", "nemotron-h-56b", 56},
        {"Qwen3-235B-A22B", "qwen3-235b-a22b", 235},
        {"Qwen3.5-35B-A3B", "qwen3.5-35b-a3b", 35},
        {"Qwen3.5-397B-A17B", "qwen3.5-397b-a17b", 397},
        {"gemma-4-26B-A4B", "gemma4-26b-a4b", 25.2},
        {"gpt-oss-120b", "gpt-oss-120b", 116.8},
        {"../hf-config/DeepSeek-V3", "deepseek-v3", 671},
        {"../hf-config/Meta-Llama-3.1-405B", "llama3.1-405b", 405},
        {"../hf-config/Mixtral-8x22B-v0.1", "mixtral-8x22b", 141},
        {"../faults/experts-under-other-keys", NULL, 300},
    };
    for (int32_t i = 0; i < FC_COUNT(models); i++) {
        const FcLlm *llm = llm_of(text_of(SHARED "/samples/hf-config-2026/%s.json", models[i].file));
        assert_near(fc_llm_parameters(llm), models[i].billions * 1e9, 0.01);
        check_stated_size(models[i].file, llm);
        const FcLlm *named = models[i].name ? llm_of(models[i].name) : llm;
        ck_assert_double_eq(fc_llm_parameters(named), fc_llm_parameters(llm));
        ck_assert_double_eq(fc_llm_cache_bytes(named, 1e5, 2), fc_llm_cache_bytes(llm, 1e5, 2));
    }
}
