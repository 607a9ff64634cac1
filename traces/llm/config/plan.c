#include "traces/llm/config/plan.h"

#include "base/names.h"
#include "base/scan.h"

enum {
    MAX_PREDICTION_DEPTH = 16
};

/* A layer's type, as a word in a list or as a letter in a pattern. */
static const struct {
    const char *word;
    char letter;
    FcLlmPlan plan;
} layer_types[] = {
    {"full_attention", 0, {.mixer = FC_LLM_FULL_MIXER}},
    {"attention", '*', {.mixer = FC_LLM_FULL_MIXER}},
    {"deepseek_sparse_attention", 0, {.mixer = FC_LLM_FULL_MIXER}},
    {"sliding_attention", 0, {.mixer = FC_LLM_SLIDING_MIXER}},
    {"chunked_attention", 0, {.mixer = FC_LLM_CHUNKED_MIXER}},
    {"linear_attention", 0, {.mixer = FC_LLM_SCAN_MIXER}},
    {"mamba", 'M', {.mixer = FC_LLM_SCAN_MIXER}},
    {"mlp", '-', {.network = FC_LLM_DENSE_NETWORK}},
    {"moe", 'E', {.network = FC_LLM_EXPERT_NETWORK}},
};

static FcLlmPlan plan_of_type(FcLlmBuilder *builder, const char *key, const char *type)
{
    for (int32_t i = 0; i < FC_COUNT(layer_types); i++) {
        const FcLlmPlan plan = layer_types[i].plan;
        const bool is_letter = strlen(type) == 1 && g_ascii_toupper(*type) == layer_types[i].letter;
        const bool is_possible = plan.mixer == FC_LLM_SCAN_MIXER ? builder->architecture->scan != FC_LLM_NO_SCAN
                                 : plan.mixer == FC_LLM_NO_MIXER ? fc_llm_has(builder, FC_LLM_ONE_SUBLAYER)
                                                                 : true;
        if ((is_letter || strcmp(type, layer_types[i].word) == 0) && is_possible)
            return plan;
    }
    g_autofree char *complaint =
        g_strdup_printf("has a layer \"%.40s\", which is not modelled for %s; replay a trace of the model",
                        type, builder->architecture->type);
    fc_llm_keys_refuse(builder->keys, key, complaint);
    return (FcLlmPlan){0};
}

int32_t fc_llm_listed_layers(FcLlmKeys *keys)
{
    const FcSetting *letters = fc_llm_keys_find(keys, "hybrid_override_pattern");
    if (letters)
        return (int32_t)strnlen(letters->value, INT32_MAX);
    const FcSetting *words = fc_llm_keys_find(keys, "layers_block_type");
    int32_t count = words != NULL;
    for (const char *letter = words ? words->value : ""; *letter; letter++)
        count += *letter == ',';
    return count;
}

static FcLlmPlan plan_one_sublayer(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    const char *letters = fc_llm_text(keys, "hybrid_override_pattern");
    const char *word = fc_llm_text(keys, "layers_block_type");
    if (word)
        return plan_of_type(builder, "layers_block_type", word);
    if (letters && strlen(letters) == (size_t)keys->layers)
        return plan_of_type(builder, "hybrid_override_pattern", (char[]){letters[builder->layer], 0});
    fc_llm_keys_refuse(keys, "hybrid_override_pattern",
                       "does not match num_hidden_layers; give a letter for each layer");
    return (FcLlmPlan){0};
}

static bool is_last_of_period(FcLlmBuilder *builder, const char *period, int32_t fallback)
{
    return (builder->layer + 1) % fc_llm_need(builder->keys, period, fallback, INT32_MAX) == 0;
}

static bool is_at_offset(FcLlmBuilder *builder, const char *period_key, const char *offset_key)
{
    const int32_t period = fc_llm_need(builder->keys, period_key, 1, INT32_MAX);
    return builder->layer % period == fc_llm_integer(builder->keys, offset_key, 0, period - 1);
}

/* Despite its name, no_rope_layers has 1 for a layer with rotary positions. */
static bool has_rope(FcLlmBuilder *builder)
{
    return fc_llm_flag(builder->keys, "no_rope_layers",
                       !is_last_of_period(builder, "no_rope_layer_interval", 4));
}

static bool has_window(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    fc_llm_keys_pass(keys, FC_NAMES("sliding_window", "max_window_layers", "sliding_window_pattern"));
    return fc_llm_flag(keys, "use_sliding_window", !fc_llm_has(builder, FC_LLM_ASKS_WINDOW)) &&
           fc_llm_integer(keys, "sliding_window", 0, INT32_MAX) > 0;
}

/* sliding_window_pattern is a period, or letters for local and global layers, as in "LLLG". */
static bool slides(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    const char *pattern = fc_llm_text(keys, "sliding_window_pattern");
    if (fc_llm_keys_find(keys, "hybrid_layer_pattern")) {
        fc_llm_keys_pass(keys, FC_NAMES("attention_chunk_size")); /* MiMo repeats its window there */
        return fc_llm_flag(keys, "hybrid_layer_pattern", false) || builder->is_prediction;
    }
    if (pattern && fc_scan_finds("^(?-i)[LG]+$", pattern))
        return pattern[(size_t)builder->layer % strlen(pattern)] == 'L';
    if (pattern)
        return !is_last_of_period(builder, "sliding_window_pattern", 0);
    if (fc_llm_has(builder, FC_LLM_NOPE_SLIDES))
        return !has_rope(builder);
    const bool is_early = builder->layer < fc_llm_integer(keys, "max_window_layers", 0, INT32_MAX);
    return fc_llm_has(builder, FC_LLM_EVEN_SLIDE) ? is_early && builder->layer % 2 == 0
                                                  : !is_early || fc_llm_has(builder, FC_LLM_ALL_SLIDE);
}

/* Kimi numbers its layers from 1. */
static bool kimi_scans(FcLlmBuilder *builder)
{
    const bool is_linear =
        fc_llm_lists(builder->keys, "linear_attn_config.kda_layers", builder->layer + 1, false);
    if (fc_llm_lists(builder->keys, "linear_attn_config.full_attn_layers", builder->layer + 1, !is_linear) ==
        is_linear)
        fc_llm_keys_refuse(builder->keys, "linear_attn_config.kda_layers",
                           "and full_attn_layers must name each layer once between them; correct one");
    return is_linear;
}

static bool scans(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    switch (builder->architecture->scan) {
    case FC_LLM_MAMBA:
        return !is_at_offset(builder, "attn_layer_period", "attn_layer_offset");
    case FC_LLM_MAMBA2:
        return !fc_llm_lists(keys, "attn_layer_indices", builder->layer, false);
    case FC_LLM_GATED_DELTA:
        return !is_last_of_period(builder, "full_attention_interval", 0);
    case FC_LLM_KIMI_DELTA:
        return kimi_scans(builder);
    case FC_LLM_LIGHTNING:
        return !fc_llm_flag(keys, "attn_type_list", builder->layer % 2 == 0);
    default:
        if (!fc_llm_flag(keys, "attn_type_list", true))
            plan_of_type(builder, "attn_type_list", "linear_attention");
        return false;
    }
}

static FcLlmMixer plan_mixer(FcLlmBuilder *builder)
{
    if (fc_llm_flag(builder->keys, "block_configs.attention.no_op", false))
        return FC_LLM_NO_MIXER;
    const bool may_slide = has_window(builder);
    const bool is_chunked = fc_llm_has(builder, FC_LLM_ROPE_CHUNKS) && has_rope(builder) &&
                            fc_llm_integer(builder->keys, "attention_chunk_size", 0, INT32_MAX) > 0;
    const char *type = fc_llm_text(builder->keys, "layer_types");
    /* The list says all that these rules would. */
    if (type)
        fc_llm_keys_pass(builder->keys,
                         FC_NAMES("attn_type_list", "hybrid_layer_pattern", "attn_layer_indices",
                                  "linear_attn_config.kda_layers", "linear_attn_config.full_attn_layers"));
    const FcLlmMixer mixer = type                           ? plan_of_type(builder, "layer_types", type).mixer
                             : scans(builder)               ? FC_LLM_SCAN_MIXER
                             : is_chunked                   ? FC_LLM_CHUNKED_MIXER
                             : may_slide && slides(builder) ? FC_LLM_SLIDING_MIXER
                                                            : FC_LLM_FULL_MIXER;
    const bool is_full =
        (mixer == FC_LLM_SLIDING_MIXER && !may_slide) || (mixer == FC_LLM_SCAN_MIXER && builder->is_prediction);
    return is_full ? FC_LLM_FULL_MIXER : mixer;
}

/* Each rule that the model states can make a layer dense. moe_layer_freq is a period, or a flag for each layer.
 */
static bool has_experts(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    const int32_t layer = builder->layer;
    const int32_t period = fc_llm_integer(keys, "moe_layer_freq", 1, INT32_MAX);
    const bool ends_last = g_strcmp0(fc_llm_text(keys, "moe_layer_end_index"), "-1") == 0;
    bool has = period > 0 && layer % period == 0;
    has &= layer >= fc_llm_integer(keys, "first_k_dense_replace", 0, keys->layers);
    has &= ends_last || layer <= fc_llm_integer(keys, "moe_layer_end_index", layer, INT32_MAX);
    has &= is_last_of_period(builder, "decoder_sparse_step", 1);
    has &= is_at_offset(builder, "expert_layer_period", "expert_layer_offset");
    has &= !fc_llm_lists(keys, "mlp_only_layers", layer, false);
    has = fc_llm_lists(keys, "moe_layers", layer, has);

    const char *type = fc_llm_text(keys, "mlp_layer_types");
    const int32_t listed = type ? fc_names_find(FC_NAMES("dense", "sparse"), type) : has;
    if (listed < 0)
        fc_llm_keys_refuse(keys, "mlp_layer_types",
                           "has a type that is not modelled; give \"dense\" or \"sparse\"");
    return listed > 0 && !(builder->is_prediction && fc_llm_has(builder, FC_LLM_DENSE_PREDICTION));
}

FcLlmPlan fc_llm_plan_layer(FcLlmBuilder *builder)
{
    if (fc_llm_has(builder, FC_LLM_ONE_SUBLAYER))
        return plan_one_sublayer(builder);
    const FcLlmMixer mixer = plan_mixer(builder);
    if (fc_llm_flag(builder->keys, "block_configs.ffn.no_op", false))
        return (FcLlmPlan){mixer, FC_LLM_NO_NETWORK};
    return (FcLlmPlan){mixer, builder->llm->experts > 0 && has_experts(builder) ? FC_LLM_EXPERT_NETWORK
                                                                                : FC_LLM_DENSE_NETWORK};
}

GArray *fc_llm_plan_prediction(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    GArray *plans = FC_ARRAY_OF(FcLlmPlan);
    const char *const *words = fc_llm_entries(keys, "mtp_layers_block_type");
    const char *letters = fc_llm_text(keys, "mtp_hybrid_override_pattern");
    const char *key = words ? "mtp_layers_block_type" : "mtp_hybrid_override_pattern";
    const size_t count = words ? g_strv_length((GStrv)words)
                         : letters || fc_llm_has(builder, FC_LLM_ONE_SUBLAYER)
                             ? strlen(letters ? letters : "")
                             : (size_t)fc_llm_need(keys, "mtp_transformer_layers", 1, MAX_PREDICTION_DEPTH);
    if (count == 0 || count > MAX_PREDICTION_DEPTH)
        fc_llm_keys_refuse(keys, key, "cannot be used; give from 1 to 16 layers");
    for (size_t i = 0; i < count && !keys->error; i++) {
        const FcLlmPlan plan = words     ? plan_of_type(builder, key, words[i])
                               : letters ? plan_of_type(builder, key, (char[]){letters[i], 0})
                                         : fc_llm_plan_layer(builder);
        g_array_append_val(plans, plan);
    }
    return plans;
}
