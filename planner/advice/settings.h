/* What each of the cluster's settings gains under NCCL's own choice. */
#pragma once

#include "planner/what_if.h"

typedef enum {
    FC_SETTING_SHARP,
    FC_SETTING_NVLS,
    FC_SETTING_QPS,      /* several queue pairs against one */
    FC_SETTING_MORE_QPS, /* where there are several already, more */
    FC_SETTING_ADAPTIVE_ROUTING,
    FC_SETTING_COUNT,
} FcSettingKind;

enum {
    FC_MAX_PROBES = 3
};

typedef struct {
    char *change; /* such as "4 queue pairs against 1"; NULL if the setting is left out */
    bool is_on;
    GError *why_not; /* it does not apply, or could not be timed; else NULL */
    FcTiming without[FC_MAX_PROBES];
    FcTiming with[FC_MAX_PROBES];
} FcSettingGain;

typedef struct {
    int32_t size_count;
    FcSettingGain kinds[FC_SETTING_COUNT];
} FcSettingGains;

extern const char *const fc_setting_names[];

/* Compares at the smallest, the middle and the largest of the results' sizes. */
FcSettingGains fc_setting_gains(const FcPlanner *planner, const FcSearchOptions *options,
                                const FcSearchResult *results, int32_t count);
void fc_setting_gains_clear(FcSettingGains *gains);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcSettingGains, fc_setting_gains_clear)
