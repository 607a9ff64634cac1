/* Both kinds of description become settings under Hugging Face's keys, so that one function reads them. */
#include "traces/llm/shape.h"

#include "base/cache.h"
#include "base/file.h"
#include "base/names.h"
#include "models/profile.h"
#include "traces/llm/window.h"

enum {
    MAX_LAYERS = 4096,
    MAX_WIDTH = 1 << 22,
    MAX_PARTS = 1 << 16, /* heads or experts */
    MAX_HEAD_WIDTH = 1 << 14,
};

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
        if (g_ascii_strcasecmp(words[1], model->value) == 0 &&
            !fc_llm_config_set(keys, words[2], setting->value, FC_COMMAND_LINE, error))
            return false;
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *advice = fc_names_advice((const char *const *)names, model->value);
    return FC_LEN(keys) > 0 ||
           fc_setting_fail(model, error, "is neither a config.json nor a known model; %s", advice);
}

/* Leaves `value` alone when the key is absent, which is an error if that leaves it 0. */
static bool need(const FcSettings *keys, FcOrigin origin, const char *key, int32_t max, int32_t *value,
                 GError **error)
{
    return fc_settings_integer(keys, key, 1, max, value, error) &&
           (*value > 0 || fc_fail_at(error, origin, "the model has no \"%s\"; add it", key));
}

static bool read_attention(FcLlmShape *shape, const FcSettings *keys, int32_t head_width, FcOrigin origin,
                           GError **error)
{
    if (!need(keys, origin, "num_attention_heads", MAX_PARTS, &shape->heads, error) ||
        !fc_settings_integer(keys, "kv_lora_rank", 0, MAX_WIDTH, &shape->kv_rank, error))
        return false;
    shape->kv_heads = shape->heads;
    if (shape->kv_rank > 0) {
        const bool ok = fc_settings_integer(keys, "q_lora_rank", 0, MAX_WIDTH, &shape->query_rank, error) &&
                        need(keys, origin, "qk_nope_head_dim", MAX_HEAD_WIDTH, &shape->key_width, error) &&
                        need(keys, origin, "qk_rope_head_dim", MAX_HEAD_WIDTH, &shape->rotary_width, error) &&
                        need(keys, origin, "v_head_dim", MAX_HEAD_WIDTH, &shape->value_width, error);
        shape->key_width += shape->rotary_width;
        return ok;
    }
    shape->key_width = head_width > 0                      ? head_width
                       : shape->hidden % shape->heads == 0 ? shape->hidden / shape->heads
                                                           : 0;
    if (!need(keys, origin, "head_dim", MAX_HEAD_WIDTH, &shape->key_width, error) ||
        !need(keys, origin, "num_key_value_heads", shape->heads, &shape->kv_heads, error))
        return false;
    shape->value_width = shape->key_width;
    return shape->heads % shape->kv_heads == 0 ||
           fc_setting_fail(fc_settings_find(keys, "num_key_value_heads"), error,
                           "does not divide the %d heads; correct one of them", shape->heads);
}

static bool read_experts(FcLlmShape *shape, const FcSettings *keys, uint32_t traits, FcOrigin origin,
                         GError **error)
{
    if (!fc_settings_integer(keys, "num_local_experts", 0, MAX_PARTS, &shape->experts, error) ||
        ((traits & FC_LLM_EXPERTS) &&
         !need(keys, origin, "num_local_experts", MAX_PARTS, &shape->experts, error)))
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
        !need(keys, origin, "moe_intermediate_size", MAX_WIDTH, &shape->expert_ffn, error) ||
        !fc_settings_integer(keys, "first_k_dense_replace", 0, shape->layers, &shape->dense_layers, error) ||
        !fc_settings_integer(keys, "n_shared_experts", 0, 64, &shared, error))
        return false;
    shape->shared_ffn = shared * shape->expert_ffn;
    return fc_settings_integer(keys, "shared_expert_intermediate_size", 0, MAX_WIDTH, &shape->shared_ffn,
                               error);
}

static bool read_window(FcLlmShape *shape, const FcSettings *keys, const FcLlmArchitecture *architecture,
                        GError **error)
{
    FcLlmWindow window;
    if (!fc_llm_read_window(&window, keys, architecture, shape->layers, error))
        return false;
    shape->window = window.tokens;
    shape->window_layers = window.layers;
    return true;
}

static bool read_shape(FcLlmShape *shape, const FcSetting *model, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcSettings) keys = fc_settings_new();
    g_autofree char *inside = g_build_filename(model->value, "config.json", NULL);
    const char *path = *model->value && g_file_test(inside, G_FILE_TEST_EXISTS) ? inside : model->value;
    const bool is_file = g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_DIR);
    if (!(is_file ? fc_llm_config_read(keys, path, error) : read_named(keys, model, error)))
        return false;
    const FcOrigin origin = fc_origin(path, 0);
    const FcLlmArchitecture *architecture = fc_llm_config_check(keys, origin, warnings, error);
    if (!architecture)
        return false;

    const uint32_t traits = architecture->traits;
    *shape = (FcLlmShape){fc_intern_string(model->value), .is_gated = !(traits & FC_LLM_UNGATED),
                          .is_tied = traits & FC_LLM_TIED};
    if (!need(keys, origin, "num_hidden_layers", MAX_LAYERS, &shape->layers, error) ||
        !need(keys, origin, "hidden_size", MAX_WIDTH, &shape->hidden, error))
        return false;
    shape->ffn = shape->is_gated ? 0 : 4 * shape->hidden;
    return need(keys, origin, "intermediate_size", MAX_WIDTH, &shape->ffn, error) &&
           need(keys, origin, "vocab_size", MAX_WIDTH, &shape->vocabulary, error) &&
           fc_settings_flag(keys, "tie_word_embeddings", &shape->is_tied, error) &&
           read_attention(shape, keys, architecture->head_width, origin, error) &&
           read_window(shape, keys, architecture, error) && read_experts(shape, keys, traits, origin, error);
}

static gpointer load_shape(const void *model, FcWarnings *warnings, GError **error)
{
    FcLlmShape shape;
    return read_shape(&shape, model, warnings, error) ? FC_COPY(FcLlmShape, &shape, 1) : NULL;
}

bool fc_llm_shape_open(FcLlmShape *shape, const FcSetting *model, FcWarnings *warnings, GError **error)
{
    static const FcLoader loader = {load_shape, g_free};
    /* A message about an unknown name says where it was given. */
    g_autofree char *key = g_strdup_printf("%s:%d:%s=%s", model->origin.file ? model->origin.file : "",
                                           model->origin.line, model->name, model->value);
    const FcLlmShape *loaded = fc_cache_load(&loader, key, model, warnings, error);
    if (loaded)
        *shape = *loaded;
    return loaded != NULL;
}
