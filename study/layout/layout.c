#include "study/layout/layout.h"

#include "traces/llm/layout.h"

const char *const fc_step_layout_options[] = {"tp",           "cp",        "pp",          "vp",
                                              "dp",           "ep",        "micro-batch", "recompute",
                                              "global-batch", "expert-tp", "shard-group", NULL};

bool fc_step_layout_read(FcStepLayout *layout, const FcSettings *options, GError **error)
{
    *layout = (FcStepLayout){0};
    int32_t recompute = -1;
    for (FcLayoutAxis axis = 0; axis < FC_LAYOUT_AXES; axis++) {
        const char *name = fc_step_layout_options[axis];
        if (axis == FC_LAYOUT_RECOMPUTE
                ? !fc_settings_choice(options, name, fc_recompute_names, &recompute, error)
                : !fc_settings_integer(options, name, 1,
                                       axis == FC_LAYOUT_GLOBAL_BATCH ? INT32_MAX : FC_MAX_DEGREE,
                                       &layout->of[axis], error))
            return false;
    }
    layout->of[FC_LAYOUT_RECOMPUTE] = recompute + 1;
    return true;
}

void fc_step_layout_write(const FcStepLayout *layout, FcSettings *options)
{
    for (FcLayoutAxis axis = 0; axis < FC_LAYOUT_AXES; axis++) {
        if (layout->of[axis] == 0)
            fc_settings_remove(options, fc_step_layout_options[axis]);
        else if (axis == FC_LAYOUT_RECOMPUTE)
            fc_settings_set(options, fc_step_layout_options[axis], fc_step_layout_recompute_name(layout),
                            FC_OPTION);
        else
            fc_settings_set_integer(options, fc_step_layout_options[axis], layout->of[axis], FC_OPTION);
    }
}

FcStepLayout fc_step_layout_with_defaults(FcStepLayout layout)
{
    for (FcLayoutAxis axis = 0; axis <= FC_LAYOUT_RECOMPUTE; axis++)
        layout.of[axis] = MAX(layout.of[axis], axis != FC_LAYOUT_DP);
    return layout;
}

static int32_t product(int32_t one, int32_t other)
{
    return (int32_t)MIN((int64_t)one * other, INT32_MAX);
}

int32_t fc_step_layout_replica_ranks(const FcStepLayout *layout)
{
    return product(product(layout->of[FC_LAYOUT_TP], layout->of[FC_LAYOUT_CP]), layout->of[FC_LAYOUT_PP]);
}

int32_t fc_step_layout_ranks(const FcStepLayout *layout)
{
    return product(fc_step_layout_replica_ranks(layout), layout->of[FC_LAYOUT_DP]);
}

const char *fc_step_layout_recompute_name(const FcStepLayout *layout)
{
    return fc_recompute_names[MAX(layout->of[FC_LAYOUT_RECOMPUTE] - 1, 0)];
}

static void append_axis(GString *text, const FcStepLayout *layout, FcLayoutAxis axis, bool is_option)
{
    g_string_append_printf(text, "%s%s%s%c", text->len ? " " : "", is_option ? "--" : "",
                           fc_step_layout_options[axis], is_option ? ' ' : '=');
    if (axis == FC_LAYOUT_RECOMPUTE)
        g_string_append(text, fc_step_layout_recompute_name(layout));
    else
        g_string_append_printf(text, "%d", layout->of[axis]);
}

static bool is_always_named(FcLayoutAxis axis)
{
    return axis == FC_LAYOUT_TP || axis == FC_LAYOUT_PP || axis == FC_LAYOUT_DP;
}

char *fc_step_layout_as_options(const FcStepLayout *layout, const FcStepLayout *before)
{
    GString *text = g_string_new(NULL);
    for (FcLayoutAxis axis = 0; axis < FC_LAYOUT_AXES; axis++) {
        const int32_t value = layout->of[axis];
        const bool is_told =
            !before || is_always_named(axis) ||
            (axis <= FC_LAYOUT_RECOMPUTE ? MAX(value, before->of[axis]) > 1 : value != before->of[axis]);
        if (value > 0 && is_told)
            append_axis(text, layout, axis, true);
    }
    return g_string_free(text, FALSE);
}

char *fc_step_layout_name(const FcStepLayout *layout)
{
    GString *text = g_string_new(NULL);
    for (FcLayoutAxis axis = 0; axis <= FC_LAYOUT_RECOMPUTE; axis++)
        if (is_always_named(axis))
            append_axis(text, layout, axis, false);
    for (FcLayoutAxis axis = 0; axis <= FC_LAYOUT_RECOMPUTE; axis++)
        if (!is_always_named(axis) && layout->of[axis] > 1)
            append_axis(text, layout, axis, false);
    if (fc_step_layout_expert_tp(layout) != layout->of[FC_LAYOUT_TP])
        append_axis(text, layout, FC_LAYOUT_EXPERT_TP, false);
    return g_string_free(text, FALSE);
}
