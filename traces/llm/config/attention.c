#include "traces/llm/config/attention.h"

#include "base/names.h"

/* In DeepSeek-V4 the layers of this compression have an indexer, and each key pools two overlapping spans. */
enum {
    INDEXED_COMPRESSION = 4
};

static int32_t need_width(FcLlmBuilder *builder, const char *key, int32_t fallback)
{
    return fc_llm_need(builder->keys, key, fallback, FC_LLM_MAX_HEAD_WIDTH);
}

static int64_t query_elements(const FcLlmOperator *core)
{
    return (int64_t)core->heads * core->key_width;
}

static int64_t output_elements(const FcLlmOperator *core)
{
    return (int64_t)core->heads * core->value_width;
}

/* The rotation also puts queries, keys and values in the kernel's order. */
static void add_core(FcLlmBuilder *builder, FcLlmOperator core)
{
    const int64_t kv = (int64_t)core.kv_heads * (core.key_width + core.value_width);
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_COPY, FC_LLM_SPLIT_OUT, .out = query_elements(&core) + kv,
                                        .kv_out = kv, .kv_heads = core.kv_heads});
    core.out = output_elements(&core);
    fc_llm_add(builder, core);
}

/* An indexer scores every key with narrow heads that share one key for each token. */
static void add_scores(FcLlmBuilder *builder, int32_t heads, int32_t width, int32_t compression)
{
    fc_llm_name_part(builder, "indexer");
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_ATTENTION, FC_LLM_WHOLE, .heads = heads, .kv_heads = 1,
                                        .key_width = width, .compression = compression, .cache_width = width});
}

/* A pooled key is a weighted sum, so each span needs a projection for the values and one for their weights. */
static int64_t pooling_elements(int32_t compression, int32_t width)
{
    return (int64_t)width * (compression == 0 ? 0 : compression == INDEXED_COMPRESSION ? 4 : 2);
}

/* DeepSeek's, whose queries come from the queries' latent. */
static void add_indexer(FcLlmBuilder *builder, int32_t query_rank, int32_t compression)
{
    const int32_t heads = fc_llm_need(builder->keys, "index_n_heads", 0, FC_LLM_MAX_PARTS);
    const int32_t width = need_width(builder, "index_head_dim", 0);
    fc_llm_add_linear(builder, FC_LLM_WHOLE, builder->hidden,
                      MAX(pooling_elements(compression, width), width) + heads);
    fc_llm_add_norm(builder, width);
    fc_llm_add_linear(builder, FC_LLM_WHOLE, query_rank, (int64_t)heads * width);
    add_scores(builder, heads, width, compression);
}

/* A layer of GLM may take the keys that the last indexer picked. */
static bool has_own_indexer(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    const int32_t period = fc_llm_need(keys, "index_topk_freq", 1, INT32_MAX);
    const int32_t offset = fc_llm_integer(keys, "index_skip_topk_offset", 2, INT32_MAX);
    const char *type = fc_llm_text(keys, "indexer_types");
    const int32_t listed = type ? fc_names_find(FC_NAMES("shared", "full"), type)
                                : MAX(builder->layer - offset + 1, 0) % period == 0;
    if (listed < 0)
        fc_llm_keys_refuse(keys, "indexer_types",
                           "has a type that is not modelled; give \"full\" or \"shared\"");
    return listed > 0 || builder->is_prediction;
}

/* Queries, keys and values come from narrow projections that every rank holds whole. */
static void add_latent(FcLlmBuilder *builder, FcLlmOperator core)
{
    FcLlmKeys *keys = builder->keys;
    const int32_t query_rank = fc_llm_integer(keys, "q_lora_rank", 0, FC_LLM_MAX_WIDTH);
    const int32_t query_in = query_rank > 0 ? query_rank : builder->hidden;
    const int32_t plain = need_width(builder, "qk_nope_head_dim", 0);
    const int32_t rotary = need_width(builder, "qk_rope_head_dim", 0);
    const bool is_gated = fc_llm_flag(keys, "attn_output_gate", false);
    fc_llm_keys_pass(keys, FC_NAMES("num_key_value_heads", "head_dim", "qk_head_dim"));
    core.kv_heads = core.heads;
    core.key_width = plain + rotary;
    core.value_width = need_width(builder, "v_head_dim", 0);
    core.cache_width = core.latent_rank + rotary;
    core.top_keys = fc_llm_integer(keys, "index_topk", 0, INT32_MAX);
    fc_llm_name_part(builder, core.top_keys > 0 ? "sparse latent attention"
                              : core.window > 0 ? "local latent attention"
                                                : "latent attention");

    fc_llm_add_linear(builder, FC_LLM_WHOLE, builder->hidden, query_rank + core.cache_width);
    fc_llm_add_norm(builder, query_rank + core.latent_rank);
    if (core.top_keys > 0 && has_own_indexer(builder))
        add_indexer(builder, query_in, 0);
    fc_llm_add_linear(builder, FC_LLM_SPLIT_OUT, query_in, query_elements(&core));
    fc_llm_add_linear(builder, FC_LLM_SPLIT_OUT, core.latent_rank,
                      (int64_t)core.heads * (plain + core.value_width));
    add_core(builder, core);
    if (is_gated) {
        fc_llm_add_linear(builder, FC_LLM_SPLIT_OUT, builder->hidden, output_elements(&core));
        fc_llm_add_pass(builder, FC_LLM_GATED_ACTIVATION, FC_LLM_SPLIT_OUT, output_elements(&core));
    }
    fc_llm_add_linear(builder, FC_LLM_SPLIT_IN, output_elements(&core), builder->hidden);
}

/* DeepSeek-V4. All heads share one vector as key and value. A query sees a short window, and pooled keys of all
 * that came before. The output passes through a low rank in groups of heads. */
static void add_compressed(FcLlmBuilder *builder, FcLlmOperator core)
{
    FcLlmKeys *keys = builder->keys;
    const int32_t query_rank = fc_llm_need(keys, "q_lora_rank", 0, FC_LLM_MAX_WIDTH);
    const int32_t groups = fc_llm_need(keys, "o_groups", 0, core.heads);
    const int64_t output_rank = (int64_t)groups * fc_llm_need(keys, "o_lora_rank", 0, FC_LLM_MAX_HEAD_WIDTH);
    const int32_t window = fc_llm_need(keys, "sliding_window", 0, INT32_MAX);
    const int32_t width = need_width(builder, "head_dim", 0);
    if (core.heads % groups != 0)
        fc_llm_keys_refuse(keys, "o_groups", "does not divide the heads; correct one of them");
    fc_llm_keys_pass(keys, FC_NAMES("index_topk", "index_n_heads", "index_head_dim"));
    core.kv_heads = fc_llm_need(keys, "num_key_value_heads", 1, 1);
    core.cache_width = core.latent_rank = core.key_width = core.value_width = width;
    core.compression = fc_llm_integer(keys, "compress_ratios", 0, FC_LLM_MAX_WIDTH);
    core.window = core.compression > 0 ? 0 : window;
    core.recent_keys = window - core.window;
    core.top_keys = core.compression == INDEXED_COMPRESSION ? fc_llm_need(keys, "index_topk", 0, INT32_MAX) : 0;
    fc_llm_name_part(builder, core.top_keys > 0      ? "sparse compressed attention"
                              : core.compression > 0 ? "compressed attention"
                                                     : "sliding attention");

    const int64_t pooled = pooling_elements(core.compression, width);
    fc_llm_add_linear(builder, FC_LLM_WHOLE, builder->hidden, query_rank + width + pooled);
    fc_llm_add_norm(builder, query_rank + width);
    /* It keeps the unfinished spans in fp32. */
    if (pooled > 0)
        fc_llm_add(builder, (FcLlmOperator){FC_LLM_GATED_ACTIVATION, .out = pooled / 2,
                                            .extra_weights = pooled / 2 * core.compression,
                                            .state_bytes = 4 * pooled * core.compression});
    if (core.top_keys > 0)
        add_indexer(builder, query_rank, core.compression);
    fc_llm_add_linear(builder, FC_LLM_SPLIT_OUT, query_rank, query_elements(&core));
    fc_llm_add_pass(builder, FC_LLM_NORM, FC_LLM_SPLIT_OUT, query_elements(&core));
    add_core(builder, core);
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_LINEAR, FC_LLM_SPLIT_OUT, output_elements(&core) / groups,
                                        output_rank, .blocks = groups});
    fc_llm_add_linear(builder, FC_LLM_SPLIT_IN, output_rank, builder->hidden);
}

bool fc_llm_shares_keys(FcLlmBuilder *builder)
{
    const int32_t layers = builder->keys->layers;
    return builder->layer >= layers - fc_llm_integer(builder->keys, "num_kv_shared_layers", 0, layers - 1);
}

/* Sliding layers, or the others, may have heads of their own. Returns whether the keys serve as the values. */
static bool read_heads(FcLlmBuilder *builder, FcLlmOperator *core)
{
    FcLlmKeys *keys = builder->keys;
    const bool keys_are_values = fc_llm_flag(keys, "attention_k_eq_v", false) && core->window == 0;
    const int32_t group = fc_llm_need(keys, "block_configs.attention.n_heads_in_group", 1, core->heads);
    const bool has_own_values = fc_llm_has(builder, FC_LLM_NARROW_VALUES);
    fc_llm_keys_pass(keys, FC_NAMES("global_head_dim", "num_global_key_value_heads", "swa_num_attention_heads",
                                    "swa_num_key_value_heads", "swa_head_dim", "swa_v_head_dim"));
    core->kv_heads = fc_llm_need(keys, "num_key_value_heads", core->heads / group, core->heads);
    core->key_width =
        need_width(builder, "head_dim", builder->hidden % core->heads ? 0 : builder->hidden / core->heads);
    const int32_t value_width = has_own_values ? need_width(builder, "v_head_dim", core->key_width) : 0;
    if (core->window > 0) {
        core->heads = fc_llm_need(keys, "swa_num_attention_heads", core->heads, FC_LLM_MAX_PARTS);
        core->kv_heads = fc_llm_need(keys, "swa_num_key_value_heads", core->kv_heads, core->heads);
        core->key_width = need_width(builder, "swa_head_dim", core->key_width);
        core->value_width =
            need_width(builder, "swa_v_head_dim", value_width > 0 ? value_width : core->key_width);
    } else {
        if (keys_are_values)
            core->kv_heads = fc_llm_need(keys, "num_global_key_value_heads", core->kv_heads, core->heads);
        core->key_width = need_width(builder, "global_head_dim", core->key_width);
        core->value_width = value_width > 0 ? value_width : core->key_width;
    }
    if (core->heads % core->kv_heads != 0) {
        g_autofree char *complaint =
            g_strdup_printf("does not divide the %d heads; correct one of them", core->heads);
        fc_llm_keys_refuse(keys, "num_key_value_heads", complaint);
    }
    return keys_are_values;
}

#define SPARSE(key) "sparse_attention_config." key

/* MiniMax-M3 picks whole blocks of keys, the forced ones among them. Returns the keys picked, or 0 for all. */
static int32_t count_block_keys(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    if (!fc_llm_keys_find(keys, SPARSE("sparse_topk_blocks")))
        return 0;
    fc_llm_keys_pass(keys, FC_NAMES(SPARSE("sparse_score_type"), SPARSE("sparse_init_block"),
                                    SPARSE("sparse_local_block"), SPARSE("sparse_index_dim"),
                                    SPARSE("sparse_num_index_heads")));
    bool is_sparse = fc_llm_flag(keys, SPARSE("use_sparse_attention"), true);
    is_sparse &= fc_llm_flag(keys, SPARSE("sparse_attention_freq"), true);
    if (!fc_llm_flag(keys, SPARSE("sparse_disable_index_value"), true) && is_sparse)
        fc_llm_keys_refuse(keys, SPARSE("sparse_disable_index_value"),
                           "gives an indexer values, which is not modelled; replay a trace of the model");
    const int32_t count = fc_llm_need(keys, SPARSE("sparse_topk_blocks"), 0, FC_LLM_MAX_PARTS) *
                          need_width(builder, SPARSE("sparse_block_size"), 0);
    return is_sparse ? count : 0;
}

static void add_block_indexer(FcLlmBuilder *builder)
{
    const int32_t heads = fc_llm_need(builder->keys, SPARSE("sparse_num_index_heads"), 0, FC_LLM_MAX_PARTS);
    const int32_t width = need_width(builder, SPARSE("sparse_index_dim"), 0);
    fc_llm_add_linear(builder, FC_LLM_WHOLE, builder->hidden, (int64_t)(heads + 1) * width);
    add_scores(builder, heads, width, 0);
}

/* One product gives the queries, the keys, the values and any gate of the output. */
static void add_grouped(FcLlmBuilder *builder, FcLlmOperator core)
{
    FcLlmKeys *keys = builder->keys;
    const bool keys_are_values = read_heads(builder, &core);
    const int64_t kv_heads = fc_llm_shares_keys(builder) ? 0 : core.kv_heads;
    const int64_t key_elements = kv_heads * core.key_width;
    core.cache_width = key_elements + kv_heads * core.value_width;
    core.top_keys = count_block_keys(builder);
    const int64_t kv = keys_are_values ? key_elements : core.cache_width;
    const int64_t gate = fc_llm_flag(keys, "attn_output_gate", false)          ? output_elements(&core)
                         : fc_llm_flag(keys, "use_head_wise_attn_gate", false) ? core.heads
                                                                               : 0;
    fc_llm_name_part(builder, core.top_keys > 0 ? "sparse attention"
                              : core.is_chunked ? "chunked attention"
                              : core.window > 0 ? "sliding attention"
                                                : "full attention");

    fc_llm_add(builder, (FcLlmOperator){FC_LLM_LINEAR, FC_LLM_SPLIT_OUT, builder->hidden,
                                        query_elements(&core) + gate + kv, kv, .kv_heads = core.kv_heads});
    if (fc_llm_flag(keys, "use_qk_norm", fc_llm_has(builder, FC_LLM_QK_NORM)))
        fc_llm_add(builder,
                   (FcLlmOperator){FC_LLM_NORM, FC_LLM_SPLIT_OUT, .out = query_elements(&core) + key_elements,
                                   .kv_out = key_elements, .extra_weights = 2 * (int64_t)core.key_width,
                                   .kv_heads = core.kv_heads});
    if (core.top_keys > 0)
        add_block_indexer(builder);
    add_core(builder, core);
    if (gate > 0)
        fc_llm_add_pass(builder, gate > core.heads ? FC_LLM_GATED_ACTIVATION : FC_LLM_ACTIVATION,
                        FC_LLM_SPLIT_OUT, output_elements(&core));
    fc_llm_add_linear(builder, FC_LLM_SPLIT_IN, output_elements(&core), builder->hidden);
}

void fc_llm_add_attention(FcLlmBuilder *builder, FcLlmMixer mixer)
{
    FcLlmKeys *keys = builder->keys;
    FcLlmOperator core = {FC_LLM_ATTENTION, FC_LLM_SPLIT_OUT, .is_chunked = mixer == FC_LLM_CHUNKED_MIXER};
    core.heads = fc_llm_need(keys, "num_attention_heads", 0, FC_LLM_MAX_PARTS);
    core.latent_rank = fc_llm_integer(keys, "kv_lora_rank", 0, FC_LLM_MAX_WIDTH);
    if (mixer != FC_LLM_FULL_MIXER)
        core.window =
            fc_llm_need(keys, core.is_chunked ? "attention_chunk_size" : "sliding_window", 0, INT32_MAX);
    if (core.latent_rank > 0)
        add_latent(builder, core);
    else if (fc_llm_keys_find(keys, "compress_ratios"))
        add_compressed(builder, core);
    else
        add_grouped(builder, core);
}
