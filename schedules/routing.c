#include "schedules/routing.h"

#include "base/random.h"

enum {
    MAX_HIDDEN = 1 << 18,
    MAX_TOKENS = 1 << 21,
    USUAL_EXPERTS = 256,
    NEEDED_SETTINGS = 3, /* the first of the names */
};

const char *const fc_exchange_kernel_names[] = {"throughput", "latency", NULL};
const char *const fc_routing_setting_names[] = {"tokens",        "hidden",      "topk",      "experts",
                                                "expert-groups", "topk-groups", "precision", "kernel",
                                                "imbalance",     NULL};

const char *fc_find_routing_setting(const FcSettings *settings)
{
    const char *const *name = fc_routing_setting_names;
    while (*name && !fc_settings_find(settings, *name))
        name++;
    return *name;
}

bool fc_routing_read(const FcSettings *settings, FcOrigin origin, FcExpertRouting *routing, int64_t *bytes,
                     GError **error)
{
    const char *missing = fc_settings_missing(settings, fc_routing_setting_names, NEEDED_SETTINGS);
    if (missing)
        return fc_fail_at(error, origin, "a dispatch or combine needs %s%s; give it like %s",
                          origin.file ? "" : "--", missing,
                          origin.file ? "tokens=\"4096\" hidden=\"7168\" topk=\"8\""
                                      : "--tokens 4096 --hidden 7168 --topk 8");
    int32_t tokens = 0;
    int32_t precision = FC_BF16;
    int32_t kernel = FC_EXCHANGE_THROUGHPUT;
    *routing = (FcExpertRouting){.experts = USUAL_EXPERTS, .imbalance = 1};
    if (!fc_settings_integer(settings, "tokens", 1, MAX_TOKENS, &tokens, error) ||
        !fc_settings_integer(settings, "hidden", 1, MAX_HIDDEN, &routing->hidden, error) ||
        !fc_settings_integer(settings, "experts", 1, FC_MAX_EXPERTS, &routing->experts, error) ||
        !fc_settings_integer(settings, "topk", 1, MIN(routing->experts, FC_MAX_ACTIVE_EXPERTS),
                             &routing->active_experts, error) ||
        !fc_settings_integer(settings, "expert-groups", 1, routing->experts, &routing->groups, error) ||
        !fc_settings_integer(settings, "topk-groups", 1, routing->groups > 0 ? routing->groups : FC_MAX_EXPERTS,
                             &routing->active_groups, error) ||
        !fc_settings_choice(settings, "precision", fc_precision_names, &precision, error) ||
        !fc_settings_choice(settings, "kernel", fc_exchange_kernel_names, &kernel, error) ||
        !fc_settings_real(settings, "imbalance", 1, FC_MAX_EXPERT_RANKS, &routing->imbalance, error))
        return false;
    routing->precision = (FcPrecision)precision;
    routing->kernel = (FcExchangeKernel)kernel;
    *bytes = 2 * (int64_t)tokens * routing->hidden;
    return routing->groups == 0 || routing->active_groups > 0 ||
           fc_setting_fail(
               fc_settings_find(settings, "expert-groups"), error,
               "has no effect while a token may reach every group; add topk-groups, or leave it out");
}

FcSettings *fc_routing_settings(const FcExpertRouting *routing, int64_t bytes)
{
    FcSettings *settings = fc_settings_new();
    const int64_t counts[] = {fc_routing_tokens(routing, bytes),
                              routing->hidden,
                              routing->active_experts,
                              routing->experts,
                              routing->groups,
                              routing->active_groups};
    for (int32_t i = 0; i < FC_COUNT(counts); i++)
        if (counts[i] > 0)
            fc_settings_set_integer(settings, fc_routing_setting_names[i], counts[i], FC_COMMAND_LINE);
    fc_settings_set(settings, "precision", fc_precision_names[routing->precision], FC_COMMAND_LINE);
    fc_settings_set(settings, "kernel", fc_exchange_kernel_names[routing->kernel], FC_COMMAND_LINE);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (routing->imbalance > 1)
        fc_settings_set(settings, "imbalance", g_ascii_formatd(text, sizeof text, "%.15g", routing->imbalance),
                        FC_COMMAND_LINE);
    return settings;
}

char *fc_routing_text(const FcExpertRouting *routing)
{
    g_autoptr(FcSettings) settings = fc_routing_settings(routing, 0);
    GString *text = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(settings); i++)
        g_string_append_printf(text, "%s%s=%s", i > 0 ? " " : "", fc_settings_at(settings, i)->name,
                               fc_settings_at(settings, i)->value);
    return g_string_free(text, FALSE);
}

uint64_t fc_routing_hash(const FcExpertRouting *routing)
{
    const int32_t fields[] = {routing->hidden,         routing->experts,       routing->active_experts,
                              routing->groups,         routing->active_groups, (int32_t)routing->precision,
                              (int32_t)routing->kernel};
    uint64_t hash = 0;
    memcpy(&hash, &routing->imbalance, sizeof hash);
    for (int32_t i = 0; i < FC_COUNT(fields); i++)
        hash = fc_mix(hash, (uint64_t)fields[i]);
    return hash;
}

/* fp8 has a 4-byte scale for every 128 numbers, as in DeepSeek-V3. NVFP4 has a 1-byte scale for every 16. */
int64_t fc_token_bytes(int32_t hidden, FcPrecision precision)
{
    const int64_t bytes = precision == FC_BF16  ? 2 * (int64_t)hidden
                          : precision == FC_FP8 ? hidden + 4 * fc_ceil_div(hidden, 128)
                                                : fc_ceil_div(hidden, 2) + fc_ceil_div(hidden, 16);
    return fc_ceil_div(bytes, 16) * 16;
}
