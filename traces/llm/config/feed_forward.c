#include "traces/llm/config/feed_forward.h"

#include "traces/llm/config/attention.h"

enum {
    MAX_SHARED_EXPERTS = 64,
    MAX_MULTIPLIER = 64,
};

static void read_groups(FcLlmKeys *keys, FcLlm *llm)
{
    const int32_t groups = fc_llm_integer(keys, "n_group", 0, llm->experts);
    const int32_t active = fc_llm_integer(keys, "topk_group", 0, groups > 0 ? groups : llm->experts);
    if (active == 0 || active >= groups || g_strcmp0(fc_llm_text(keys, "topk_method"), "greedy") == 0)
        return;
    if (llm->experts % groups != 0)
        fc_llm_keys_refuse(keys, "n_group", "does not divide the experts; correct one of them");
    if (llm->experts / groups * active < llm->active_experts)
        fc_llm_keys_refuse(keys, "topk_group", "leaves a token too few experts to choose from; raise it");
    llm->expert_groups = groups;
    llm->active_groups = active;
}

void fc_llm_read_routing(FcLlmBuilder *builder, FcLlm *llm)
{
    FcLlmKeys *keys = builder->keys;
    /* Where all layers have experts of their own width, nothing else reads the dense width. */
    fc_llm_keys_pass(keys, FC_NAMES("intermediate_size"));
    const int32_t experts = fc_llm_has(builder, FC_LLM_HAS_EXPERTS)
                                ? fc_llm_need(keys, "num_local_experts", 0, FC_LLM_MAX_PARTS)
                                : fc_llm_integer(keys, "num_local_experts", 0, FC_LLM_MAX_PARTS);
    llm->experts = fc_llm_flag(keys, "use_moe", true) ? experts : 0;
    if (!fc_llm_keys_find(keys, "num_local_experts")) {
        if (fc_llm_integer(keys, "num_experts_per_tok", 0, FC_LLM_MAX_PARTS) > 0)
            fc_llm_keys_refuse(keys, "num_experts_per_tok",
                               "needs the number of experts; add \"num_local_experts\"");
        return;
    }
    /* A model may be cut to layers without experts. A hash router's table is no weight, and its matrix stays.
     */
    fc_llm_keys_pass(keys, FC_NAMES("num_experts_per_tok", "moe_intermediate_size", "moe_latent_size",
                                    "n_shared_experts", "shared_expert_intermediate_size",
                                    "dense_intermediate_size", "num_hash_layers"));
    if (llm->experts == 0)
        return;
    llm->active_experts = fc_llm_need(keys, "num_experts_per_tok", 0, llm->experts);
    read_groups(keys, llm);
}

static void add_network(FcLlmBuilder *builder, int64_t in, int64_t width, bool is_routed)
{
    const bool is_gated = !fc_llm_has(builder, FC_LLM_NO_GATE);
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_LINEAR, FC_LLM_SPLIT_OUT, in, width * (is_gated ? 2 : 1),
                                        .is_routed = is_routed});
    fc_llm_add(builder, (FcLlmOperator){is_gated ? FC_LLM_GATED_ACTIVATION : FC_LLM_ACTIVATION,
                                        FC_LLM_SPLIT_OUT, .out = width, .is_routed = is_routed});
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_LINEAR, FC_LLM_SPLIT_IN, width, in, .is_routed = is_routed});
}

static int32_t need_width(FcLlmBuilder *builder, const char *key, const char *other_key)
{
    const int32_t usual = fc_llm_has(builder, FC_LLM_NO_GATE) ? 4 * builder->hidden : 0;
    return fc_llm_need(builder->keys, fc_llm_keys_find(builder->keys, key) ? key : other_key, usual,
                       FC_LLM_MAX_WIDTH);
}

/* Nemotron-NAS gives two thirds of a multiple of the hidden size, rounded up to 256. */
static int64_t dense_width(FcLlmBuilder *builder)
{
    const double multiplier = fc_llm_real(builder->keys, "block_configs.ffn.ffn_mult", MAX_MULTIPLIER);
    if (multiplier > 0)
        return 256 * MAX(fc_ceil_div((int64_t)(2 * multiplier * builder->hidden / 3), 256), 1);
    const char *key = fc_llm_has(builder, FC_LLM_SHARED_ALONE) ? "shared_expert_intermediate_size"
                                                               : "dense_intermediate_size";
    const bool is_doubled =
        fc_llm_flag(builder->keys, "use_double_wide_mlp", false) && fc_llm_shares_keys(builder);
    return (int64_t)need_width(builder, key, "intermediate_size") * (is_doubled ? 2 : 1);
}

/* The shared experts act as one network. */
static int64_t shared_width(FcLlmBuilder *builder, int32_t expert_width)
{
    FcLlmKeys *keys = builder->keys;
    if (fc_llm_has(builder, FC_LLM_DENSE_BESIDE))
        return dense_width(builder);
    const int32_t count = fc_llm_integer(keys, "n_shared_experts", 0, MAX_SHARED_EXPERTS);
    const int32_t width =
        fc_llm_integer(keys, "shared_expert_intermediate_size", count * expert_width, FC_LLM_MAX_WIDTH);
    if (count > 1 && width != count * expert_width)
        fc_llm_keys_refuse(
            keys, "shared_expert_intermediate_size",
            "may be the width of one shared expert or of all; give that of all, and remove their count");
    return fc_llm_flag(keys, "use_mixed_mlp_moe", true) ? width : 0;
}

/* Latent experts work on a narrower projection of the hidden states, which is then all that travels. */
static void add_experts(FcLlmBuilder *builder)
{
    const int32_t latent = fc_llm_integer(builder->keys, "moe_latent_size", 0, FC_LLM_MAX_WIDTH);
    const int32_t routed = latent > 0 ? latent : builder->hidden;
    const int32_t width = need_width(builder, "moe_intermediate_size", "intermediate_size");
    const int64_t shared = shared_width(builder, width);
    if (builder->llm->experts == 0)
        fc_llm_keys_refuse(builder->keys, "num_local_experts", "leaves a layer of experts with none; raise it");
    fc_llm_name_part(builder, latent > 0 ? "latent experts" : "experts");
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_LINEAR, FC_LLM_WHOLE, builder->hidden, builder->llm->experts,
                                        .stays_bf16 = true});
    if (latent > 0)
        fc_llm_add_linear(builder, FC_LLM_WHOLE, builder->hidden, latent);
    fc_llm_add_pass(builder, FC_LLM_DISPATCH, FC_LLM_WHOLE, routed);
    add_network(builder, routed, width, true);
    fc_llm_add_pass(builder, FC_LLM_COMBINE, FC_LLM_WHOLE, routed);
    if (latent > 0 && fc_llm_flag(builder->keys, "latent_moe_use_norm", false))
        fc_llm_add_norm(builder, latent);
    if (latent > 0)
        fc_llm_add_linear(builder, FC_LLM_WHOLE, latent, builder->hidden);
    if (shared > 0)
        add_network(builder, builder->hidden, shared, false);
}

void fc_llm_add_feed_forward(FcLlmBuilder *builder, bool has_experts)
{
    if (has_experts) {
        add_experts(builder);
        return;
    }
    fc_llm_name_part(builder, "dense");
    add_network(builder, builder->hidden, dense_width(builder), false);
}
