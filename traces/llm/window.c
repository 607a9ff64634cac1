#include "traces/llm/window.h"

#include "base/scan.h"

typedef enum {
    EVERY_LAYER,
    PERIODIC,           /* all but the last of every sliding_window_pattern layers */
    AFTER_FIRST,        /* all after the first max_window_layers */
    ALTERNATE_IN_FIRST, /* every other one of the first max_window_layers */
    WITHOUT_ROPE,       /* those without rotary positions: one in every no_rope_layer_interval */
} Rule;

typedef struct {
    const char *type;
    Rule rule;
    int32_t count; /* the default of the key that the rule names */
} Layering;

static const Layering layerings[] = {
    {"gemma2", PERIODIC, 2},         {"gemma3", PERIODIC, 6},      {"gpt_oss", PERIODIC, 2},
    {"olmo3", PERIODIC, 4},          {"cohere2", PERIODIC, 4},     {"exaone4", PERIODIC, 4},
    {"qwen2", AFTER_FIRST, 28},      {"qwen3", AFTER_FIRST, 28},   {"qwen2_vl", AFTER_FIRST, 80},
    {"qwen2_5_vl", AFTER_FIRST, 80}, {"dots1", AFTER_FIRST, 62},   {"qwen2_moe", ALTERNATE_IN_FIRST, 28},
    {"qwen3_moe", EVERY_LAYER, 0},   {"smollm3", WITHOUT_ROPE, 4},
};

static Layering layering_of(const FcSettings *keys, const char *type)
{
    for (int32_t i = 0; i < FC_COUNT(layerings); i++)
        if (strcmp(type, layerings[i].type) == 0)
            return layerings[i];
    return (Layering){type, fc_settings_find(keys, "sliding_window_pattern") ? PERIODIC : AFTER_FIRST, 0};
}

static int32_t count_in(const char *text, const char *part)
{
    int32_t count = 0;
    for (const char *at = text; (at = strstr(at, part)); at++)
        count++;
    return count;
}

/* A list of one kind holds for any number of layers. */
static bool count_listed(const FcSetting *list, const char *sliding, const char *full, int32_t layers,
                         int32_t *count, GError **error)
{
    const int32_t with = count_in(list->value, sliding), without = count_in(list->value, full);
    *count = with > 0 && without == 0 ? layers : with;
    return with == 0 || without == 0 || with + without == layers ||
           fc_fail_at(error, list->origin, "%s lists %d layers, and the model has %d; give an entry for each",
                      list->name, with + without, layers);
}

/* The pattern is a period, or letters for local and global layers, as in "LLLG". */
static bool count_periodic(const FcSettings *keys, int32_t period, int32_t layers, int32_t *count,
                           GError **error)
{
    const char *letters = fc_settings_text(keys, "sliding_window_pattern", "");
    if (fc_scan_finds("^(?-i)[LG]+$", letters)) {
        const size_t length = strlen(letters);
        *count = 0;
        for (int32_t layer = 0; layer < layers; layer++)
            *count += letters[(size_t)layer % length] == 'L';
        return true;
    }
    if (!fc_settings_integer(keys, "sliding_window_pattern", 1, INT32_MAX, &period, error))
        return false;
    *count = layers - layers / MAX(period, 1);
    return true;
}

static bool count_without_rope(const FcSettings *keys, int32_t interval, int32_t layers, int32_t *count,
                               GError **error)
{
    const FcSetting *has_rope = fc_settings_find(keys, "no_rope_layers");
    if (has_rope)
        return count_listed(has_rope, "0", "1", layers, count, error);
    if (!fc_settings_integer(keys, "no_rope_layer_interval", 1, INT32_MAX, &interval, error))
        return false;
    *count = layers / MAX(interval, 1);
    return true;
}

static bool count_sliding(const FcSettings *keys, Layering layering, int32_t layers, int32_t *count,
                          GError **error)
{
    const FcSetting *types = fc_settings_find(keys, "layer_types");
    if (types && strcmp(types->value, "[]") != 0)
        return count_listed(types, "sliding_", "full_", layers, count, error);
    if (layering.rule == PERIODIC)
        return count_periodic(keys, layering.count, layers, count, error);
    if (layering.rule == WITHOUT_ROPE)
        return count_without_rope(keys, layering.count, layers, count, error);
    int32_t first = layering.count;
    if (!fc_settings_integer(keys, "max_window_layers", 0, INT32_MAX, &first, error))
        return false;
    first = MIN(first, layers);
    *count = layering.rule == EVERY_LAYER   ? layers
             : layering.rule == AFTER_FIRST ? layers - first
                                            : (first + 1) / 2;
    return true;
}

bool fc_llm_read_window(FcLlmWindow *window, const FcSettings *keys, const FcLlmArchitecture *architecture,
                        int32_t layers, GError **error)
{
    bool has_window = !(architecture->traits & FC_LLM_OPT_IN_WINDOW);
    int32_t tokens = 0;
    int32_t sliding_layers = 0;
    if (!fc_settings_flag(keys, "use_sliding_window", &has_window, error) ||
        (has_window && !fc_settings_integer(keys, "sliding_window", 0, INT32_MAX, &tokens, error)) ||
        (tokens > 0 &&
         !count_sliding(keys, layering_of(keys, architecture->type), layers, &sliding_layers, error)))
        return false;
    *window = (FcLlmWindow){sliding_layers > 0 ? tokens : 0, sliding_layers};
    return true;
}
