#include "traces/llm/shape_keys.h"

#include <math.h>

#include "base/file.h"
#include "base/json.h"
#include "base/names.h"
#include "base/scan.h"

enum {
    MAX_KEYS = 1024,
    MAX_NAMED_KEYS = 12,
};

/* The decoders that consist of the layers in block.c, by their code in Hugging Face's transformers. The last
 * few bring their own code, which follows Llama's or DeepSeek's. */
static const FcLlmArchitecture architectures[] = {
    {"llama", 0, 0},
    {"mistral", 0, 0},
    {"ministral", 0, 0},
    {"ministral3", 0, 128},
    {"mixtral", FC_LLM_EXPERTS, 0},
    {"qwen2", FC_LLM_OPT_IN_WINDOW, 0},
    {"qwen3", FC_LLM_OPT_IN_WINDOW, 128},
    {"qwen2_moe", FC_LLM_EXPERTS | FC_LLM_OPT_IN_WINDOW, 0},
    {"qwen3_moe", FC_LLM_EXPERTS | FC_LLM_OPT_IN_WINDOW, 0},
    {"qwen2_vl", FC_LLM_OPT_IN_WINDOW, 0},
    {"qwen2_5_vl", FC_LLM_OPT_IN_WINDOW, 0},
    {"qwen3_vl", 0, 128},
    {"qwen3_vl_moe", FC_LLM_EXPERTS | FC_LLM_TIED, 0},
    {"deepseek_v2", 0, 0},
    {"deepseek_v3", 0, 0},
    {"phi", FC_LLM_UNGATED, 0},
    {"phi3", 0, 0},
    {"phimoe", FC_LLM_EXPERTS, 0},
    {"olmo", 0, 0},
    {"olmo2", 0, 0},
    {"olmo3", 0, 0},
    {"olmoe", FC_LLM_EXPERTS, 0},
    {"flex_olmo", FC_LLM_EXPERTS, 0},
    {"gemma", FC_LLM_TIED, 256},
    {"gemma2", FC_LLM_TIED, 256},
    {"gemma3", FC_LLM_TIED, 256},
    {"gpt2", FC_LLM_UNGATED | FC_LLM_TIED, 0},
    {"gpt_neox", FC_LLM_UNGATED, 0},
    {"gptj", FC_LLM_UNGATED, 0},
    {"gpt_oss", FC_LLM_EXPERTS, 64},
    {"nemotron", FC_LLM_UNGATED, 0},
    {"granite", 0, 0},
    {"granitemoe", FC_LLM_EXPERTS, 0},
    {"cohere", FC_LLM_TIED, 0},
    {"cohere2", FC_LLM_TIED, 0},
    {"stablelm", 0, 0},
    {"starcoder2", FC_LLM_UNGATED | FC_LLM_TIED, 0},
    {"glm", 0, 128},
    {"glm4", 0, 128},
    {"glm4_moe", FC_LLM_EXPERTS, 0},
    {"glm4_moe_lite", FC_LLM_EXPERTS, 0},
    {"seed_oss", 0, 128},
    {"smollm3", FC_LLM_TIED | FC_LLM_OPT_IN_WINDOW, 0},
    {"exaone4", 0, 0},
    {"helium", 0, 128},
    {"ernie4_5", FC_LLM_TIED, 128},
    {"hunyuan_v1_dense", 0, 0},
    {"apertus", FC_LLM_UNGATED, 0},
    {"arcee", FC_LLM_UNGATED, 0},
    {"dots1", FC_LLM_EXPERTS, 0},
    {"minimax_m2", FC_LLM_EXPERTS, 128},
    {"solar_open", FC_LLM_EXPERTS, 128},
    {"minicpm3", FC_LLM_TIED, 0},
    {"minicpm", FC_LLM_TIED, 0},
    {"internlm2", 0, 0},
    {"internlm3", 0, 0},
    {"baichuan", 0, 0},
    {"yi", 0, 0},
    {"deepseek", 0, 0},
    {"kimi_k2", FC_LLM_EXPERTS, 0},
};

/* Other names of a key, and the one used here. */
static const char *const synonyms[][2] = {
    {"n_layer", "num_hidden_layers"},          {"n_embd", "hidden_size"},
    {"n_head", "num_attention_heads"},         {"kv_channels", "head_dim"},
    {"sliding_window_size", "sliding_window"}, {"_sliding_window_pattern", "sliding_window_pattern"},
    {"n_inner", "intermediate_size"},          {"num_experts", "num_local_experts"},
    {"n_routed_experts", "num_local_experts"}, {"experts_per_token", "num_experts_per_tok"},
};

/* The keys that shape.c and window.c read. Some mean nothing without another. */
static const struct {
    const char *pattern;
    const char *needs;
} read_keys[] = {
    {"^(model_type|num_hidden_layers|hidden_size|intermediate_size|vocab_size|tie_word_embeddings|num_"
     "attention_heads|"
     "num_key_value_heads|head_dim|kv_lora_rank|num_local_experts|num_experts_per_tok|sliding_window|use_"
     "sliding_window|"
     "max_window_layers|sliding_window_pattern)$",
     NULL},
    {"^(q_lora_rank|qk_nope_head_dim|qk_rope_head_dim|qk_head_dim|v_head_dim)$", "kv_lora_rank"},
    {"^(moe_intermediate_size|first_k_dense_replace|n_shared_experts|shared_expert_intermediate_size)$",
     "num_local_experts"},
};

/* Keys that leave the layers as they are only at these values. */
static const char *const neutral_values[][2] = {
    {"^(moe_layer_freq|decoder_sparse_step|interleave_moe_layer_step)$", "^1$"},
    {"^layer_types$", "^\\[(?!.*(?<=[[,])\"(?!full_|sliding_)[^\"]+\")"},
    {"^attn_type_list$", "^\\[(1,?)*\\]$"},
    {"^use_mtp$", "^true$"},
};

/* Keys that change no matrix: names, tokens, positions, norms, biases, scales, losses, and how the router
 * chooses. */
static const char harmless_keys[] =
    "^_|^(architectures|auto_map|text_config|task_specific_params|id2label|label2id|num_labels|pretraining_tp|"
    "ep_size|"
    "n_ctx|n_positions|n_group|topk_group|topk_method|norm_topk_prob|scoring_func|seq_aux|output_router_logits|"
    "clip_qkv|"
    "query_pre_attn_scalar|dim_model_base|scale_(emb|depth|attn_\\w+)|reorder_and_upcast_attn|use_parallel_"
    "residual|"
    "is_decoder|hidden_act(ivation)?|activation_function|mlp_type|norm_type|qk_norm_type|num_logits_to_keep|n_"
    "special|"
    "(min|max)_length|top_[kp]|temperature|num_(beams|beam_groups|return_sequences)|chunk_size_feed_forward|"
    "(max_|model_max_|max_sequence_|seq_|initial_context_)length|max_seq_len|(quantization|compression|"
    "generation|transformers\\.js)_config)$|"
    "(^|_)(tokens?_(ids?|index)|rope|rotary|position_embeddings?|eps|epsilon|dropout|pdrop|bias|dtype|version|"
    "cache|"
    "initializer|init|softcapping|multiplier|scale|scaling|loss|jitter|penalty|(layer)?norm|swiglu_(limit|"
    "alpha)|summary|"
    "softmax|fp32|upcast|implementation|flash|checkpointing|vision|image|video|audio|mm|multimodal|projector|"
    "spatial_merge)(_|$)";

/* A flag or a name under an unknown key counts only if the key speaks of these. */
static const char structural_words[] =
    "moe|expert|att(n|ention)|layer|mlp|ffn|head|query|kv|mamba|ssm|conv|hybrid|linear|"
    "shar(e|ing)|window|sparse|gat(e|ing)|glu|encoder|decoder|pattern|block|lora";

/* Parts beside the decoder, which a step can do without. */
static const char *const extras[][2] = {
    {"^(num_nextn_predict_layers|num_mtp_(layers|modules)|mtp_transformer_layers)$",
     "the extra prediction layers are"},
    {"^vision_config$", "the vision model is"},
    {"^audio_config$", "the audio model is"},
};

bool fc_llm_config_set(FcSettings *keys, const char *key, const char *value, FcOrigin origin, GError **error)
{
    const char *name = key;
    for (int32_t i = 0; i < FC_COUNT(synonyms); i++)
        name = strcmp(key, synonyms[i][0]) == 0 ? synonyms[i][1] : name;
    const FcSetting *earlier = fc_settings_find(keys, name);
    if (earlier && strcmp(earlier->value, value) != 0)
        return fc_fail_at(error, origin, "%.40s is %.20s, and line %d gives %.20s under another name; keep one",
                          key, value, earlier->origin.line, earlier->value);
    fc_settings_set(keys, name, value, origin);
    return true;
}

/* 32.0 is the whole number 32. */
static char *text_of(const json_t *value)
{
    const double real = json_real_value(value);
    if (json_is_real(value) && real == floor(real) && fabs(real) < 0x1p53)
        return g_strdup_printf("%.0f", real);
    return json_is_string(value) ? g_strdup(json_string_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
}

/* The parser keeps no positions, so a key is looked for in the text, from `from` on. */
static bool take_object(FcSettings *keys, json_t *object, const char *path, const char *text, const char *from,
                        GError **error)
{
    g_autoptr(FcSettings) own = fc_settings_new();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        g_autofree char *quoted = g_strdup_printf("\"%s\"", key);
        const char *place = strstr(from, quoted);
        int32_t line = place != NULL;
        for (const char *letter = text; place && letter < place; letter++)
            line += *letter == '\n';
        g_autofree char *dumped = text_of(value);
        if (!json_is_null(value) && !fc_llm_config_set(own, key, dumped, fc_origin(path, line), error))
            return false;
    }
    fc_settings_overlay(keys, own);
    return true;
}

/* Python writes Infinity, which is no JSON. */
static char *without_infinities(const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new("(?<=[\\s,:[])-?Infinity(?=\\s*[],}])", 0, 0, NULL);
    char *plain = g_regex_replace_literal(regex, text, -1, 0, "1e308", 0, NULL);
    return plain ? plain : g_strdup(text);
}

bool fc_llm_config_read(FcSettings *keys, const char *path, GError **error)
{
    g_autofree char *saved = fc_file_read_text(path, error);
    if (!saved)
        return false;
    g_autofree char *text = without_infinities(saved);
    json_auto_t *root = fc_json_parse(text, path, "give the model's config.json from Hugging Face", error);
    if (!root)
        return false;
    json_t *nested = json_object_get(root, "text_config");
    if (!json_is_object(root) || json_object_size(root) + json_object_size(nested) > MAX_KEYS)
        return fc_fail_at(
            error, fc_origin(path, 1),
            "this is not an object of at most %d keys; give the model's config.json from Hugging Face",
            MAX_KEYS);
    const char *nested_text = strstr(text, "\"text_config\"");
    return take_object(keys, root, path, text, text, error) &&
           take_object(keys, nested, path, text, nested_text ? nested_text : text, error);
}

static bool is_off(const char *value)
{
    return fc_names_find(FC_NAMES("0", "false", "[]", "{}", ""), value) >= 0;
}

static const char *extra_named(const char *key)
{
    for (int32_t i = 0; i < FC_COUNT(extras); i++)
        if (fc_scan_finds(extras[i][0], key))
            return extras[i][1];
    return NULL;
}

static bool is_modelled(const FcSettings *keys, const FcSetting *key)
{
    for (int32_t i = 0; i < FC_COUNT(neutral_values); i++)
        if (fc_scan_finds(neutral_values[i][0], key->name))
            return fc_scan_finds(neutral_values[i][1], key->value) || strcmp(key->value, "false") == 0;
    if (is_off(key->value) || extra_named(key->name))
        return true;
    for (int32_t i = 0; i < FC_COUNT(read_keys); i++)
        if (fc_scan_finds(read_keys[i].pattern, key->name))
            return !read_keys[i].needs || !is_off(fc_settings_text(keys, read_keys[i].needs, ""));
    const bool is_figure = strchr("-0123456789[{", *key->value) != NULL;
    return fc_scan_finds(harmless_keys, key->name) ||
           (!is_figure && !fc_scan_finds(structural_words, key->name));
}

/* A model with a type of its own may still name a known class, such as LlamaForCausalLM. */
static const FcLlmArchitecture *find_architecture(const FcSettings *keys)
{
    g_auto(GStrv) type = fc_scan("^(.*?)(?:_text)?$", fc_settings_text(keys, "model_type", ""));
    g_auto(GStrv) class = fc_scan("^\\[\"(\\w+)ForCausalLM\"\\]$", fc_settings_text(keys, "architectures", ""));
    const FcLlmArchitecture *by_class = NULL;
    for (int32_t i = 0; i < FC_COUNT(architectures); i++) {
        if (type && g_ascii_strcasecmp(type[1], architectures[i].type) == 0)
            return &architectures[i];
        g_autoptr(GString) name = g_string_new(architectures[i].type);
        g_string_replace(name, "_", "", 0);
        by_class = class && g_ascii_strcasecmp(class[1], name -> str) == 0 ? &architectures[i] : by_class;
    }
    return by_class;
}

/* Returns false, with the keys named, if any is not modelled. */
static bool check_keys(const FcSettings *keys, bool is_known_type, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    FcOrigin first = {0};
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(keys); i++) {
        const FcSetting *key = fc_settings_at(keys, i);
        if (is_modelled(keys, key) || ++count > MAX_NAMED_KEYS)
            continue;
        first = count == 1 ? key->origin : first;
        g_string_append_printf(names, "%s%.60s", count > 1 ? ", " : "", key->name);
    }
    if (count > MAX_NAMED_KEYS)
        g_string_append_printf(names, " and %d more", count - MAX_NAMED_KEYS);
    if (count > 0 && !is_known_type)
        g_string_append_printf(names, " (model_type \"%.40s\")", fc_settings_text(keys, "model_type", ""));
    return count == 0 || fc_fail_at(error, first,
                                    "the model has structure that is not modelled: %s; replay a trace of it, "
                                    "or remove the keys that shape none of its layers",
                                    names->str);
}

const FcLlmArchitecture *fc_llm_config_check(const FcSettings *keys, FcOrigin origin, FcWarnings *warnings,
                                             GError **error)
{
    const FcLlmArchitecture *architecture = find_architecture(keys);
    if (!check_keys(keys, architecture != NULL, error))
        return NULL;
    const FcSetting *type = fc_settings_find(keys, "model_type");
    if (!architecture)
        fc_fail_at(error, type ? type->origin : origin,
                   "model_type \"%.40s\" is not known, so its layers are not; write llama if they are Llama's, "
                   "mixtral if they have "
                   "its experts, or gpt_neox if their feed-forward network has no gate",
                   type ? type->value : "");
    for (int32_t i = 0; architecture && i < FC_LEN(keys); i++) {
        const FcSetting *key = fc_settings_at(keys, i);
        if (extra_named(key->name) && !is_off(key->value))
            fc_warn_at(warnings, key->origin, "%s: %s left out of the step", key->name, extra_named(key->name));
    }
    return architecture;
}
