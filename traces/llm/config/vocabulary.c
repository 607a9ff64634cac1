#include "traces/llm/config/vocabulary.h"

#include "base/scan.h"

/* The name that is read, and then the key's others. A dot leads into a nested object. */
static const char *const synonyms[][6] = {
    {"num_hidden_layers", "n_layer"},
    {"hidden_size", "n_embd"},
    {"intermediate_size", "n_inner"},
    {"dense_intermediate_size", "intermediate_size_mlp"},
    {"num_attention_heads", "n_head"},
    {"num_key_value_heads", "num_attention_groups"},
    {"head_dim", "kv_channels", "attention_head_dim"},
    {"attn_output_gate", "attention_output_gate", "mla_use_output_gate"},
    {"sliding_window", "sliding_window_size"},
    {"sliding_window_pattern", "_sliding_window_pattern"},
    {"swa_num_attention_heads", "attention_other_setting.num_attention_heads", "num_sliding_attention_heads"},
    {"swa_num_key_value_heads", "attention_other_setting.num_attention_groups"},
    {"swa_head_dim", "attention_other_setting.head_dim", "attention_other_setting.true_head_dim"},
    {"num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"},
    {"num_experts_per_tok", "experts_per_token", "num_experts_per_token", "moe_k", "moe_topk", "moe_top_k"},
    {"num_experts_per_tok", "top_k_experts"},
    {"moe_intermediate_size", "expert_intermediate_size"},
    {"moe_latent_size", "routed_expert_hidden_size"},
    {"n_shared_experts", "num_shared_experts", "moe_num_shared_experts", "num_shared_expert"},
    {"shared_expert_intermediate_size", "shared_intermediate_size", "moe_shared_expert_intermediate_size",
     "share_expert_dim", "share_expert_dims"},
    {"n_group", "num_expert_group"},
    {"use_moe", "enable_moe_block"},
    {"first_k_dense_replace", "moe_layer_start_index", "moe_layer_num_skipped"},
    {"decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval", "moe_every_n_layer"},
    {"moe_layers", "moe_layers_enum"},
    {"num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_layers"},
    {"mamba_num_heads", "mamba_n_heads"},
    {"mamba_head_dim", "mamba_d_head"},
    {"n_groups", "mamba_n_groups", "mamba_num_groups"},
    {"ssm_state_size", "mamba_d_state", "mamba_state_dim"},
    {"conv_kernel", "mamba_d_conv", "linear_conv_kernel_dim", "linear_attn_config.short_conv_kernel_size"},
    {"expand", "mamba_expand"},
    {"chunk_size", "mamba_chunk_size"},
};

/* Keys that leave the layers as they are only at these values. */
static const char *const neutral_values[][2] = {
    {"^(moe_layer_freq|decoder_sparse_step|interleave_moe_layer_step|moe_layer_interval)$", "^1$"},
    {"^att_impl_type$", "^GQA$"},
    {"^attention_other_setting\\.attention_type$", "^sliding_attention$"},
    {"^use_bidirectional_attention$", "^vision$"},
    {"^output_gate_type$", "^(swish|silu|sigmoid)$"},
};

/* Keys that change no matrix: names, tokens, positions, norms, biases, scales, losses, sampling, and how the
 * router scores. */
static const char harmless_keys[] =
    "^_|^(\\w+_(alpha|beta)_factor|moe_capacity|shared_moe_mode|attention_projection_layout|cla_share_factor|"
    "dense_list|num_media_embeds|(anyres|vit)_\\w+|architectures|auto_map|task_specific_params|id2label|"
    "label2id|num_labels|pretraining_tp|ep_size|n_ctx|n_positions|n_group|topk_group|topk_method|"
    "norm_topk_prob|scoring_func|seq_aux|output_router_logits|clip_qkv|query_pre_attn_scalar|dim_model_base|"
    "scale_(emb|depth|attn_\\w+)|reorder_and_upcast_attn|use_parallel_residual|is_decoder|(mlp_|"
    "mamba_)?hidden_act(ivation)?|activation_(function|situ_\\w+)|mlp_type|num_logits_to_keep|n_special|(min|"
    "max)_length|top_[kp]|typical_p|temperature|ignore_index|num_(beams|beam_groups|return_sequences)|"
    "chunk_size_feed_forward|use_mamba_kernels|time_step_\\w+|moe_(renormalize|router_activation(_func)?|"
    "shared_expert_overlap|use_aux_free|gate)|yarn_only_types|attn_temperature_tuning|hc_sinkhorn_iters|"
    "mla_use_nope|index_share_for_mtp_iteration|linear_attn_config\\.gate_lower_bound|(eod|im_start|im_end|"
    "im_newline|text_start|text_end|pad)_id|org_vocab_size|(max_|model_max_|max_sequence_|seq_|"
    "initial_context_)length|max_seq_len|(quantization|(img_token_)?compression|generation|"
    "transformers\\.js)_config)$|(^|_)(tokens?_(ids?|index)|rope|rotary|position_embeddings?|eps|epsilon|"
    "dropout|pdrop|bias|dtype|version|cache|initializer|init|softcapping|multiplier|scale|scaling|loss|"
    "jitter|penalty|(layer)?norm|swiglu_(limits?|alpha)|summary|softmax|fp32|upcast|implementation|flash|"
    "checkpointing|vision|image|video|audio|mm|multimodal|projector|spatial_merge)(_|$)";

/* A flag or a name under an unknown key counts only if the key speaks of these. */
static const char structural_words[] =
    "moe|expert|att(n|ention)|layer|mlp|ffn|head|query|kv|mamba|ssm|conv|hybrid|linear|index|mtp|"
    "shar(e|ing)|window|sparse|gat(e|ing)|glu|encoder|decoder|pattern|block|lora|use_(cla|mla)";

const char *fc_llm_usual_name(const char *name)
{
    for (int32_t i = 0; i < FC_COUNT(synonyms); i++)
        for (int32_t other = 1; other < FC_COUNT(synonyms[i]); other++)
            if (g_strcmp0(name, synonyms[i][other]) == 0)
                return synonyms[i][0];
    return name;
}

static bool is_off(const char *value)
{
    return fc_scan_finds("^(0|false|\\{\\}|\\[((0\\.0|0|false|null),?)*+\\])?$", value);
}

bool fc_llm_shapes_nothing(const FcSetting *key)
{
    if (is_off(key->value))
        return true;
    for (int32_t i = 0; i < FC_COUNT(neutral_values); i++)
        if (fc_scan_finds(neutral_values[i][0], key->name))
            return fc_scan_finds(neutral_values[i][1], key->value);
    const bool is_figure = strchr("-0123456789[{", *key->value) != NULL;
    return fc_scan_finds(harmless_keys, key->name) ||
           (!is_figure && !fc_scan_finds(structural_words, key->name));
}

const char *fc_llm_part_left_out(const FcSetting *key)
{
    return is_off(key->value)                        ? NULL
           : strcmp(key->name, "vision_config") == 0 ? "vision"
           : strcmp(key->name, "audio_config") == 0  ? "audio"
                                                     : NULL;
}
