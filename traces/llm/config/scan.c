/* In a scan `heads` counts the states, and `kv_heads` the pairs of vectors that write and read them: a key and
 * a query, which Mamba calls B and C. */
#include "traces/llm/config/scan.h"

enum {
    MAX_KERNEL = 64,
    MAX_EXPANSION = 64,
    STATE_BYTES = 4, /* a state sums over all tokens, and so stays in fp32 */
    INPUT_BYTES = 2,
};

static FcLlmOperator read_scan(FcLlmBuilder *builder, const char *heads, const char *kv_heads,
                               const char *key_width, const char *value_width)
{
    FcLlmOperator scan = {FC_LLM_SCAN, FC_LLM_SPLIT_OUT, .state_products = 2};
    scan.heads = fc_llm_need(builder->keys, heads, 0, FC_LLM_MAX_PARTS);
    scan.kv_heads = fc_llm_need(builder->keys, kv_heads, 0, scan.heads);
    scan.key_width = fc_llm_need(builder->keys, key_width, 0, FC_LLM_MAX_HEAD_WIDTH);
    scan.value_width = fc_llm_need(builder->keys, value_width, 0, FC_LLM_MAX_HEAD_WIDTH);
    scan.out = (int64_t)scan.heads * scan.value_width;
    if (scan.heads % scan.kv_heads != 0)
        fc_llm_keys_refuse(builder->keys, kv_heads, "does not divide the heads; correct one of them");
    return scan;
}

static int64_t pair_elements(const FcLlmOperator *scan)
{
    return 2 * (int64_t)scan->kv_heads * scan->key_width;
}

/* One product gives the pairs, the values and `more`: gates and rates of decay. */
static void add_projection(FcLlmBuilder *builder, const FcLlmOperator *scan, int64_t more)
{
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_LINEAR, FC_LLM_SPLIT_OUT, builder->hidden,
                                        pair_elements(scan) + scan->out + more, pair_elements(scan),
                                        .kv_heads = scan->kv_heads});
}

/* Each of the values and the `pairs` elements has a short kernel over the last tokens. */
static void add_convolution(FcLlmBuilder *builder, const FcLlmOperator *scan, int64_t pairs)
{
    const int32_t kernel = fc_llm_need(builder->keys, "conv_kernel", 4, MAX_KERNEL);
    const int64_t width = scan->out + pairs;
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_COPY, FC_LLM_SPLIT_OUT, .out = width, .kv_out = pairs,
                                        .extra_weights = width * kernel, .kv_heads = scan->kv_heads,
                                        .state_bytes = width * (kernel - 1) * INPUT_BYTES});
}

/* The scan, a gate fused with a norm, and the output's matrix. */
static void finish_scan(FcLlmBuilder *builder, FcLlmOperator scan)
{
    scan.state_bytes = scan.out * scan.key_width * STATE_BYTES;
    fc_llm_add(builder, scan);
    fc_llm_add_pass(builder, FC_LLM_GATED_ACTIVATION, FC_LLM_SPLIT_OUT, scan.out);
    fc_llm_add_linear(builder, FC_LLM_SPLIT_IN, scan.out, builder->hidden);
}

/* Each channel is a head of its own, and the one pair comes from the convolution's output. */
static void add_mamba(FcLlmBuilder *builder)
{
    FcLlmKeys *keys = builder->keys;
    const int32_t inner = builder->hidden * fc_llm_need(keys, "expand", 2, MAX_EXPANSION);
    const int32_t state = fc_llm_need(keys, "ssm_state_size", 0, FC_LLM_MAX_HEAD_WIDTH);
    const int32_t usual_rank = fc_ceil_div32(builder->hidden, 16);
    const int32_t rank = g_strcmp0(fc_llm_text(keys, "mamba_dt_rank"), "auto") == 0
                             ? usual_rank
                             : fc_llm_need(keys, "mamba_dt_rank", usual_rank, FC_LLM_MAX_WIDTH);
    const FcLlmOperator scan = {
        FC_LLM_SCAN,        FC_LLM_SPLIT_OUT, .out = inner,       .extra_weights = (int64_t)inner * state,
        .heads = inner,     .kv_heads = 1,    .key_width = state, .value_width = 1,
        .state_products = 2};
    fc_llm_add_linear(builder, FC_LLM_SPLIT_OUT, builder->hidden, 2 * scan.out);
    add_convolution(builder, &scan, 0);
    fc_llm_add_linear(builder, FC_LLM_SPLIT_IN, inner, rank + pair_elements(&scan));
    fc_llm_add_linear(builder, FC_LLM_SPLIT_OUT, rank, inner);
    finish_scan(builder, scan);
}

static void add_mamba2(FcLlmBuilder *builder)
{
    const FcLlmOperator scan =
        read_scan(builder, "mamba_num_heads", "n_groups", "ssm_state_size", "mamba_head_dim");
    /* The heads give the width, and a kernel's chunks change no result. */
    fc_llm_keys_pass(builder->keys, FC_NAMES("expand", "chunk_size"));
    add_projection(builder, &scan, scan.out + scan.heads);
    add_convolution(builder, &scan, pair_elements(&scan));
    finish_scan(builder, scan);
}

static void add_gated_delta(FcLlmBuilder *builder)
{
    FcLlmOperator scan = read_scan(builder, "linear_num_value_heads", "linear_num_key_heads",
                                   "linear_key_head_dim", "linear_value_head_dim");
    scan.state_products = 3;
    add_projection(builder, &scan, scan.out + 2 * (int64_t)scan.heads);
    add_convolution(builder, &scan, pair_elements(&scan));
    finish_scan(builder, scan);
}

/* Each channel has its own decay, which comes through a low rank. So does the gate, unless it has full rank. */
static void add_kimi_delta(FcLlmBuilder *builder)
{
    const char *heads = "linear_attn_config.num_heads", *width = "linear_attn_config.head_dim";
    FcLlmOperator scan = read_scan(builder, heads, heads, width, width);
    const bool has_full_gate = fc_llm_flag(builder->keys, "linear_attn_config.use_full_rank_gate", false);
    scan.state_products = 3;
    add_projection(builder, &scan, scan.heads + (has_full_gate ? scan.out : 0));
    add_convolution(builder, &scan, pair_elements(&scan));
    for (int32_t i = 0; i < (has_full_gate ? 1 : 2); i++) {
        fc_llm_add_linear(builder, FC_LLM_WHOLE, builder->hidden, scan.key_width);
        fc_llm_add_linear(builder, FC_LLM_SPLIT_OUT, scan.key_width, scan.out);
    }
    finish_scan(builder, scan);
}

static void add_lightning(FcLlmBuilder *builder)
{
    const FcLlmOperator scan =
        read_scan(builder, "num_attention_heads", "num_attention_heads", "head_dim", "head_dim");
    fc_llm_keys_pass(builder->keys, FC_NAMES("block_size"));
    add_projection(builder, &scan, scan.out);
    finish_scan(builder, scan);
}

void fc_llm_add_scan(FcLlmBuilder *builder)
{
    const FcLlmScanForm form = builder->architecture->scan;
    fc_llm_name_part(builder,
                     form == FC_LLM_MAMBA || form == FC_LLM_MAMBA2 ? "state space" : "linear attention");
    if (form == FC_LLM_MAMBA)
        add_mamba(builder);
    else if (form == FC_LLM_MAMBA2)
        add_mamba2(builder);
    else if (form == FC_LLM_GATED_DELTA)
        add_gated_delta(builder);
    else if (form == FC_LLM_KIMI_DELTA)
        add_kimi_delta(builder);
    else
        add_lightning(builder);
}
