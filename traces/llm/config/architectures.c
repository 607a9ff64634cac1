#include "traces/llm/config/architectures.h"

#include "base/scan.h"

static const char qwen_hybrid[] = "head_dim=256 attn_output_gate=true full_attention_interval=4";

/* By their code in Hugging Face's transformers, or the code that comes with the model. */
static const FcLlmArchitecture architectures[] = {
    {"llama", .traits = 0},
    {"llama4", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_ROPE_CHUNKS | FC_LLM_QK_NORM,
     .defaults = "head_dim=128 n_shared_experts=1 attention_chunk_size=8192 dense_intermediate_size=16384"},
    {"nemotron-nas", .traits = 0},
    {"mistral", .traits = 0},
    {"ministral", .traits = 0},
    {"ministral3", .defaults = "head_dim=128"},
    {"mistral4", .traits = FC_LLM_HAS_EXPERTS},
    {"mixtral", .traits = FC_LLM_HAS_EXPERTS},
    {"qwen2", .traits = FC_LLM_ASKS_WINDOW, .defaults = "max_window_layers=28"},
    {"qwen3", .traits = FC_LLM_ASKS_WINDOW | FC_LLM_QK_NORM, .defaults = "head_dim=128 max_window_layers=28"},
    {"qwen2_moe", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_ASKS_WINDOW | FC_LLM_EVEN_SLIDE,
     .defaults = "max_window_layers=28"},
    {"qwen3_moe", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_ASKS_WINDOW | FC_LLM_ALL_SLIDE | FC_LLM_QK_NORM},
    {"qwen2_vl", .traits = FC_LLM_ASKS_WINDOW, .defaults = "max_window_layers=80"},
    {"qwen2_5_vl", .traits = FC_LLM_ASKS_WINDOW, .defaults = "max_window_layers=80"},
    {"qwen3_vl", .traits = FC_LLM_QK_NORM, .defaults = "head_dim=128"},
    {"qwen3_vl_moe", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_TIES | FC_LLM_QK_NORM},
    {"qwen3_next", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM, .scan = FC_LLM_GATED_DELTA,
     .defaults = qwen_hybrid},
    {"qwen3_5", .traits = FC_LLM_QK_NORM, .scan = FC_LLM_GATED_DELTA, .defaults = qwen_hybrid},
    {"qwen3_5_moe", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM, .scan = FC_LLM_GATED_DELTA,
     .defaults = qwen_hybrid},
    {"deepseek", .traits = 0},
    {"deepseek_v2", .traits = 0},
    {"deepseek_v3", .traits = 0},
    {"deepseek_v32", .defaults = "index_topk=2048"},
    {"deepseek_v4", .traits = FC_LLM_HAS_EXPERTS, .defaults = "hc_mult=4"},
    {"kimi_k2", .traits = FC_LLM_HAS_EXPERTS},
    {"kimi_linear", .scan = FC_LLM_KIMI_DELTA},
    {"phi", .traits = FC_LLM_NO_GATE},
    {"phi3", .traits = 0},
    {"phimoe", .traits = FC_LLM_HAS_EXPERTS},
    {"olmo", .traits = 0},
    {"olmo2", .traits = FC_LLM_QK_NORM},
    {"olmo3", .traits = FC_LLM_QK_NORM, .defaults = "sliding_window_pattern=4"},
    {"olmoe", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM},
    {"flex_olmo", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM},
    {"gemma", .traits = FC_LLM_TIES, .defaults = "head_dim=256"},
    {"gemma2", .traits = FC_LLM_TIES | FC_LLM_NORMS_AFTER, .defaults = "head_dim=256 sliding_window_pattern=2"},
    {"gemma3", .traits = FC_LLM_TIES | FC_LLM_NORMS_AFTER | FC_LLM_QK_NORM,
     .defaults =
         "head_dim=256 sliding_window_pattern=6 vocab_size=262208 num_attention_heads=8 num_key_value_heads=4"},
    {"gemma4", .traits = FC_LLM_TIES | FC_LLM_NORMS_AFTER | FC_LLM_QK_NORM | FC_LLM_DENSE_BESIDE,
     .defaults = "head_dim=256 global_head_dim=512 sliding_window_pattern=6 use_moe=false"},
    {"gpt2", .traits = FC_LLM_NO_GATE | FC_LLM_TIES},
    {"gpt_neox", .traits = FC_LLM_NO_GATE},
    {"gptj", .traits = FC_LLM_NO_GATE},
    {"gpt_oss", .traits = FC_LLM_HAS_EXPERTS, .defaults = "head_dim=64 sliding_window_pattern=2"},
    {"nemotron", .traits = FC_LLM_NO_GATE},
    {"nemotron_h", .traits = FC_LLM_NO_GATE | FC_LLM_ONE_SUBLAYER, .scan = FC_LLM_MAMBA2},
    {"granite", .traits = 0},
    {"granitemoe", .traits = FC_LLM_HAS_EXPERTS},
    {"granitemoeshared", .traits = FC_LLM_HAS_EXPERTS},
    {"granitemoehybrid", .traits = FC_LLM_SHARED_ALONE, .scan = FC_LLM_MAMBA2},
    {"bamba", .scan = FC_LLM_MAMBA2},
    {"jamba", .traits = FC_LLM_HAS_EXPERTS, .scan = FC_LLM_MAMBA,
     .defaults = "attn_layer_period=8 attn_layer_offset=4 expert_layer_period=2 expert_layer_offset=1"},
    {"cohere", .traits = FC_LLM_TIES},
    {"cohere2", .traits = FC_LLM_TIES, .defaults = "sliding_window_pattern=4"},
    {"stablelm", .traits = 0},
    {"starcoder2", .traits = FC_LLM_NO_GATE | FC_LLM_TIES},
    {"glm", .defaults = "head_dim=128"},
    {"glm4", .traits = FC_LLM_NORMS_AFTER, .defaults = "head_dim=128"},
    {"glm4_moe", .traits = FC_LLM_HAS_EXPERTS},
    {"glm4v_moe", .traits = FC_LLM_HAS_EXPERTS},
    {"glm4_moe_lite", .traits = FC_LLM_HAS_EXPERTS},
    {"glm_moe_dsa", .traits = FC_LLM_HAS_EXPERTS, .defaults = "index_topk=2048"},
    {"seed_oss", .defaults = "head_dim=128"},
    {"smollm3", .traits = FC_LLM_TIES | FC_LLM_ASKS_WINDOW | FC_LLM_NOPE_SLIDES},
    {"exaone4", .traits = FC_LLM_QK_NORM, .defaults = "sliding_window_pattern=4"},
    {"helium", .defaults = "head_dim=128"},
    {"ernie4_5", .traits = FC_LLM_TIES, .defaults = "head_dim=128"},
    {"ernie4_5_moe", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_TIES | FC_LLM_DENSE_PREDICTION,
     .defaults = "first_k_dense_replace=1"},
    {"hunyuan_v1_dense", .traits = FC_LLM_QK_NORM},
    {"hunyuan_v1_moe", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM, .defaults = "n_shared_experts=1"},
    {"apertus", .traits = FC_LLM_NO_GATE | FC_LLM_QK_NORM},
    {"arcee", .traits = FC_LLM_NO_GATE},
    {"dots1", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM, .defaults = "max_window_layers=62"},
    {"minimax", .traits = FC_LLM_HAS_EXPERTS, .scan = FC_LLM_LIGHTNING},
    {"minimax_text_01", .traits = FC_LLM_HAS_EXPERTS, .scan = FC_LLM_LIGHTNING},
    {"minimax_m1", .traits = FC_LLM_HAS_EXPERTS, .scan = FC_LLM_LIGHTNING},
    {"minimax_m2", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM, .defaults = "head_dim=128"},
    {"minimax_m3", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM, .defaults = "head_dim=128"},
    {"minimax_m3_vl", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM, .defaults = "head_dim=128"},
    {"mimo", .traits = FC_LLM_ASKS_WINDOW},
    {"mimo_v2", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_DENSE_PREDICTION | FC_LLM_NARROW_VALUES},
    {"mimo_v2_flash", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_DENSE_PREDICTION | FC_LLM_NARROW_VALUES},
    {"step3p5", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM | FC_LLM_DENSE_PREDICTION},
    {"step3p7", .traits = FC_LLM_HAS_EXPERTS | FC_LLM_QK_NORM | FC_LLM_DENSE_PREDICTION},
    {"bailing_moe", .traits = FC_LLM_HAS_EXPERTS},
    {"solar_open", .traits = FC_LLM_HAS_EXPERTS, .defaults = "head_dim=128"},
    {"minicpm3", .traits = FC_LLM_TIES},
    {"minicpm", .traits = FC_LLM_TIES},
    {"internlm2", .traits = 0},
    {"internlm3", .traits = 0},
    {"baichuan", .traits = 0},
    {"yi", .traits = 0},
};

static const char *text_at(const FcLlmKeys *keys, const char *name)
{
    const FcSetting *key = fc_llm_keys_find(keys, name);
    return key ? key->value : "";
}

/* A model with a type of its own may still name a known class, such as LlamaForCausalLM. */
static const FcLlmArchitecture *find(const FcLlmKeys *keys)
{
    g_auto(GStrv) type = fc_scan("^(.*?)(?:_text)?$", text_at(keys, "model_type"));
    g_auto(GStrv) class = fc_scan("^\\[\"(\\w+)ForCausalLM\"\\]$", text_at(keys, "architectures"));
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

const FcLlmArchitecture *fc_llm_architecture_apply(FcLlmKeys *keys, GError **error)
{
    const FcLlmArchitecture *architecture = find(keys);
    if (!architecture) {
        const FcSetting *type = fc_llm_keys_find(keys, "model_type");
        fc_set_error(
            error, FC_ERROR_INPUT, type ? type->origin : keys->origin,
            "model_type \"%.40s\" is not known, so its layers are not; write llama if they are Llama's, "
            "mixtral if they have its experts, or gpt_neox if their feed-forward network has no gate",
            text_at(keys, "model_type"));
        return NULL;
    }
    g_autoptr(FcSettings) defaults = fc_settings_new();
    g_auto(GStrv) words = g_strsplit_set(architecture->defaults ? architecture->defaults : "", " =", -1);
    for (char **word = words; *word; word += 2)
        fc_settings_set(defaults, word[0], word[1], keys->origin);
    if (!fc_llm_keys_add(keys, defaults, error))
        return NULL;
    fc_llm_keys_pass(keys, FC_NAMES("model_type"));
    for (char **word = words; *word; word += 2)
        fc_llm_keys_pass(keys, FC_NAMES(*word));
    return architecture;
}
