/* Both kinds of description become settings under Hugging Face's keys, so that one function reads them. */
#include "traces/llm/shape.h"

#include "base/file.h"
#include "base/json.h"
#include "base/names.h"
#include "models/profile.h"

enum {
    MOST_LAYERS = 4096,
    MOST_WIDTH = 1 << 22,
    MOST_PARTS = 1 << 16, /* heads or experts */
    MOST_HEAD_WIDTH = 1 << 14,
};

/* What a config.json leaves to the code of its model_type. The first stands in for an unknown one. */
typedef struct {
    const char *type;
    bool is_gated;
    bool is_tied;
} Architecture;

static const Architecture architectures[] = {
    {"llama", true, false},     {"mistral", true, false},     {"mixtral", true, false},
    {"qwen2", true, false},     {"qwen3", true, false},       {"qwen2_moe", true, false},
    {"qwen3_moe", true, false}, {"deepseek_v2", true, false}, {"deepseek_v3", true, false},
    {"phi3", true, false},      {"olmo2", true, false},       {"gemma", true, true},
    {"gemma2", true, true},     {"gemma3_text", true, true},  {"gpt2", false, true},
    {"gpt_neox", false, false}, {"gptj", false, false},       {"nemotron", false, false},
};

/* Other names of a key, and the one used here. */
static const char *const synonyms[][2] = {
    {"n_layer", "num_hidden_layers"},     {"n_embd", "hidden_size"},
    {"n_head", "num_attention_heads"},    {"n_inner", "intermediate_size"},
    {"num_experts", "num_local_experts"}, {"n_routed_experts", "num_local_experts"},
};

/* Keys that change the step in a way that is not modelled, unless they have the harmless value. */
static const struct {
    const char *key;
    const char *harmless;
    const char *warning; /* NULL refuses the model */
} unmodelled[] = {
    {"moe_layer_freq", "1", NULL},
    {"decoder_sparse_step", "1", NULL},
    {"interleave_moe_layer_step", "1", NULL},
    {"mlp_only_layers", "[]", NULL},
    {"is_encoder_decoder", "false", NULL},
    {"num_nextn_predict_layers", "0", "the extra prediction layers are left out of the step"},
    {"n_group", "1", "routing to few groups of experts is timed as free routing, which moves more bytes"},
    {"quantization_config", "{}", "it describes stored weights; --precision sets the step's"},
    {"vision_config", "{}", "only the text model is in the step"},
};

static void set_key(FcSettings *keys, const char *key, const char *value, FcOrigin origin)
{
    for (int32_t i = 0; i < FC_COUNT(synonyms); i++)
        key = strcmp(key, synonyms[i][0]) == 0 ? synonyms[i][1] : key;
    fc_settings_set(keys, key, value, origin);
}

/* The parser keeps no positions, so a key is looked for in the text, from `from` on. */
static void take_object(FcSettings *keys, json_t *object, const char *path, const char *text, const char *from)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        g_autofree char *quoted = g_strdup_printf("\"%s\"", key);
        const char *place = strstr(from, quoted);
        int32_t line = place != NULL;
        for (const char *letter = text; place && letter < place; letter++)
            line += *letter == '\n';
        g_autofree char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
        if (!json_is_null(value))
            set_key(keys, key, json_is_string(value) ? json_string_value(value) : dumped,
                    fc_origin(path, line));
    }
}

static bool read_config(FcSettings *keys, const char *path, GError **error)
{
    enum {
        MOST_KEYS = 1024
    };
    g_autofree char *text = fc_file_read_text(path, error);
    if (!text)
        return false;
    json_auto_t *root = fc_json_parse(text, path, "give the model's config.json from Hugging Face", error);
    if (!root)
        return false;
    json_t *nested = json_object_get(root, "text_config");
    if (!json_is_object(root) || json_object_size(root) + json_object_size(nested) > MOST_KEYS)
        return fc_fail_at(
            error, fc_origin(path, 1),
            "this is not an object of at most %d keys; give the model's config.json from Hugging Face",
            MOST_KEYS);
    take_object(keys, root, path, text, text);
    const char *nested_text = strstr(text, "\"text_config\"");
    take_object(keys, nested, path, text, nested_text ? nested_text : text);
    return true;
}

static bool read_named(FcSettings *keys, const FcSetting *model, GError **error)
{
    g_autoptr(FcSettings) all = fc_settings_new();
    if (!fc_profile_parse(fc_embedded_text("models/data", "llms", ".ini"), "models/data/llms.ini", all, error))
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (int32_t i = 0; i < FC_LEN(all); i++) {
        const FcSetting *setting = fc_settings_at(all, i);
        g_auto(GStrv) words = g_strsplit(setting->name, ".", 3);
        if (strcmp(words[2], "model_type") == 0)
            g_strv_builder_add(builder, words[1]);
        if (g_ascii_strcasecmp(words[1], model->value) == 0)
            set_key(keys, words[2], setting->value, setting->origin);
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *advice = fc_names_advice((const char *const *)names, model->value);
    return FC_LEN(keys) > 0 ||
           fc_setting_fail(model, error, "is neither a config.json nor a known model; %s", advice);
}

static bool check_modelled(const FcSettings *keys, FcWarnings *warnings, GError **error)
{
    for (int32_t i = 0; i < FC_COUNT(unmodelled); i++) {
        const FcSetting *setting = fc_settings_find(keys, unmodelled[i].key);
        if (!setting || strcmp(setting->value, unmodelled[i].harmless) == 0)
            continue;
        if (!unmodelled[i].warning)
            return fc_setting_fail(setting, error, "is not modelled; the nearest model that is has %s",
                                   unmodelled[i].harmless);
        fc_warn_at(warnings, setting->origin, "%s is not modelled: %s", setting->name, unmodelled[i].warning);
    }
    return true;
}

static const Architecture *find_architecture(const FcSettings *keys, FcOrigin origin, FcWarnings *warnings)
{
    const FcSetting *type = fc_settings_find(keys, "model_type");
    for (int32_t i = 0; type && i < FC_COUNT(architectures); i++)
        if (strcmp(type->value, architectures[i].type) == 0)
            return &architectures[i];
    fc_warn_at(
        warnings, type ? type->origin : origin,
        "model_type \"%.40s\" is not known, so its layers are taken to be Llama's; write gpt_neox if its "
        "feed-forward network has no gate",
        type ? type->value : "");
    return &architectures[0];
}

/* Leaves `value` alone when the key is absent, which is an error if that leaves it 0. */
static bool need(const FcSettings *keys, FcOrigin origin, const char *key, int32_t most, int32_t *value,
                 GError **error)
{
    return fc_settings_integer(keys, key, 1, most, value, error) &&
           (*value > 0 || fc_fail_at(error, origin, "the model has no \"%s\"; add it", key));
}

static bool read_attention(FcLlmShape *shape, const FcSettings *keys, FcOrigin origin, GError **error)
{
    bool has_window = true;
    if (!need(keys, origin, "num_attention_heads", MOST_PARTS, &shape->heads, error) ||
        !fc_settings_flag(keys, "use_sliding_window", &has_window, error) ||
        (has_window && !fc_settings_integer(keys, "sliding_window", 0, INT32_MAX, &shape->window, error)) ||
        !fc_settings_integer(keys, "kv_lora_rank", 0, MOST_WIDTH, &shape->kv_rank, error))
        return false;
    shape->kv_heads = shape->heads;
    if (shape->kv_rank > 0) {
        const bool ok = fc_settings_integer(keys, "q_lora_rank", 0, MOST_WIDTH, &shape->query_rank, error) &&
                        need(keys, origin, "qk_nope_head_dim", MOST_HEAD_WIDTH, &shape->key_width, error) &&
                        need(keys, origin, "qk_rope_head_dim", MOST_HEAD_WIDTH, &shape->rotary_width, error) &&
                        need(keys, origin, "v_head_dim", MOST_HEAD_WIDTH, &shape->value_width, error);
        shape->key_width += shape->rotary_width;
        return ok;
    }
    shape->key_width = shape->hidden % shape->heads == 0 ? shape->hidden / shape->heads : 0;
    if (!need(keys, origin, "head_dim", MOST_HEAD_WIDTH, &shape->key_width, error) ||
        !need(keys, origin, "num_key_value_heads", shape->heads, &shape->kv_heads, error))
        return false;
    shape->value_width = shape->key_width;
    return shape->heads % shape->kv_heads == 0 ||
           fc_setting_fail(fc_settings_find(keys, "num_key_value_heads"), error,
                           "does not divide the %d heads; correct one of them", shape->heads);
}

static bool read_experts(FcLlmShape *shape, const FcSettings *keys, FcOrigin origin, GError **error)
{
    if (!fc_settings_integer(keys, "num_local_experts", 0, MOST_PARTS, &shape->experts, error))
        return false;
    if (shape->experts == 0) {
        shape->dense_layers = shape->layers;
        const FcSetting *active = fc_settings_find(keys, "num_experts_per_tok");
        return !active || fc_settings_find(keys, "num_local_experts") ||
               fc_setting_fail(active, error, "needs the number of experts; add \"num_local_experts\"");
    }
    int32_t shared = 0;
    shape->expert_ffn = shape->ffn;
    if (!need(keys, origin, "num_experts_per_tok", shape->experts, &shape->active_experts, error) ||
        !need(keys, origin, "moe_intermediate_size", MOST_WIDTH, &shape->expert_ffn, error) ||
        !fc_settings_integer(keys, "first_k_dense_replace", 0, shape->layers, &shape->dense_layers, error) ||
        !fc_settings_integer(keys, "n_shared_experts", 0, 64, &shared, error))
        return false;
    shape->shared_ffn = shared * shape->expert_ffn;
    return fc_settings_integer(keys, "shared_expert_intermediate_size", 0, MOST_WIDTH, &shape->shared_ffn,
                               error);
}

bool fc_llm_shape_open(FcLlmShape *shape, const FcSetting *model, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcSettings) keys = fc_settings_new();
    g_autofree char *inside = g_build_filename(model->value, "config.json", NULL);
    const char *path = *model->value && g_file_test(inside, G_FILE_TEST_EXISTS) ? inside : model->value;
    const bool is_file = g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_DIR);
    if (!(is_file ? read_config(keys, path, error) : read_named(keys, model, error)) ||
        !check_modelled(keys, warnings, error))
        return false;

    const FcOrigin origin = fc_origin(path, 0);
    const Architecture *architecture = find_architecture(keys, origin, warnings);
    *shape = (FcLlmShape){g_intern_string(model->value), .is_gated = architecture->is_gated,
                          .is_tied = architecture->is_tied};
    if (!need(keys, origin, "num_hidden_layers", MOST_LAYERS, &shape->layers, error) ||
        !need(keys, origin, "hidden_size", MOST_WIDTH, &shape->hidden, error))
        return false;
    shape->ffn = shape->is_gated ? 0 : 4 * shape->hidden;
    return need(keys, origin, "intermediate_size", MOST_WIDTH, &shape->ffn, error) &&
           need(keys, origin, "vocab_size", MOST_WIDTH, &shape->vocabulary, error) &&
           fc_settings_flag(keys, "tie_word_embeddings", &shape->is_tied, error) &&
           read_attention(shape, keys, origin, error) && read_experts(shape, keys, origin, error);
}
