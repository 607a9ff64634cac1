/* Charts of results, drawn from their JSON by gnuplot. */
#pragma once

#include "cli/command.h"

#define FC_PLOT_OPTION                                                                                         \
    {                                                                                                          \
        "plot", 0, "FILE",                                                                                     \
            "Draw the result into an .svg or .png file, with gnuplot's script and data beside it"              \
    }

enum {
    FC_MAX_CHARTED = 12
};

typedef enum {
    FC_CHART_COST,
    FC_CHART_BREAKDOWN,
    FC_CHART_SIZES,
    FC_CHART_TIERS,
    FC_CHART_COUNT,
} FcChart;

bool fc_charts_check(const FcInvocation *invocation, GError **error);

/* `designs` are objects with a name. Each chart is drawn if they have its fields. */
bool fc_chart_applies(FcChart chart, const json_t *designs);
GBytes *fc_chart_svg(FcChart chart, const json_t *designs, GError **error);

/* Both do nothing without --plot, and only warn without gnuplot. The second draws the result of sim or plan. */
bool fc_charts_write(FcInvocation *invocation, const json_t *designs, GError **error);
bool fc_charts_of_sizes(FcInvocation *invocation, GError **error);
