/* The keys of a model's description. They remember which of them were read, so that the rest can be refused.
 * They also keep the first error: after it a read gives some value within its range. */
#pragma once

#include "base/settings.h"

enum {
    FC_LLM_MAX_WIDTH = 1 << 22,
    FC_LLM_MAX_PARTS = 1 << 16, /* heads or experts */
    FC_LLM_MAX_HEAD_WIDTH = 1 << 14,
};

typedef struct {
    GPtrArray *in_order;
    GHashTable *by_name;
    FcOrigin origin; /* of the whole description */
    int32_t layers;
    int32_t prediction_layers;
    /* Where a key lists a value for each layer, a read gives this layer's. At -1 they must all be the same. */
    int32_t layer;
    GError *error;
} FcLlmKeys;

FcLlmKeys *fc_llm_keys_new(FcOrigin origin);
void fc_llm_keys_free(FcLlmKeys *keys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcLlmKeys, fc_llm_keys_free)

/* Adds the settings whose keys are still absent, under any of their names. A list stands as compact JSON. Fails
 * if two of the settings are one key with different values. */
bool fc_llm_keys_add(FcLlmKeys *keys, const FcSettings *settings, GError **error);

/* The key as it was written, or NULL. This does not count as reading it. */
const FcSetting *fc_llm_keys_find(const FcLlmKeys *keys, const char *name);
/* Counts keys as read that the model's other keys make needless. */
void fc_llm_keys_pass(FcLlmKeys *keys, const char *const *names);
/* `complaint` follows the key and its value. */
void fc_llm_keys_refuse(FcLlmKeys *keys, const char *name, const char *complaint);

/* The current layer's value, or NULL. */
const char *fc_llm_text(FcLlmKeys *keys, const char *name);
/* From 0, for which `false` may stand. */
int32_t fc_llm_integer(FcLlmKeys *keys, const char *name, int32_t fallback, int32_t max);
/* At least 1. The key must be there if `fallback` is 0. */
int32_t fc_llm_need(FcLlmKeys *keys, const char *name, int32_t fallback, int32_t max);
double fc_llm_real(FcLlmKeys *keys, const char *name, double max);
bool fc_llm_flag(FcLlmKeys *keys, const char *name, bool fallback);
/* All the entries of a list, or of a text with commas; or NULL. */
const char *const *fc_llm_entries(FcLlmKeys *keys, const char *name);
/* Whether a list of layers' numbers has this one. */
bool fc_llm_lists(FcLlmKeys *keys, const char *name, int32_t number, bool fallback);

/* Fails with the first error, or on the keys that were not read and could shape a layer. */
bool fc_llm_keys_finish(FcLlmKeys *keys, FcWarnings *warnings, GError **error);
