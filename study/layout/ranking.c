#include "study/layout/ranking.h"

#include <math.h>

FcLayoutRanking fc_layout_ranking_new(int32_t max_count)
{
    return (FcLayoutRanking){max_count, .layouts = FC_ARRAY_OF(FcTimedLayout)};
}

void fc_layout_ranking_clear(FcLayoutRanking *ranking)
{
    g_clear_pointer(&ranking->layouts, g_array_unref);
}

static bool are_variants(const FcStepLayout *one, const FcStepLayout *other)
{
    static const FcLayoutAxis axes[] = {FC_LAYOUT_TP, FC_LAYOUT_CP, FC_LAYOUT_PP, FC_LAYOUT_DP, FC_LAYOUT_EP};
    bool are_so = true;
    for (int32_t i = 0; i < FC_COUNT(axes); i++)
        are_so &= one->of[axes[i]] == other->of[axes[i]];
    return are_so;
}

/* The place of the layout that a faster one would push out: its variant, or else the last of a full ranking; or
 * FC_NONE. */
static int32_t rival_of(const FcLayoutRanking *ranking, const FcStepLayout *layout)
{
    for (int32_t place = 0; layout && place < FC_LEN(ranking->layouts); place++)
        if (are_variants(&fc_ranked_layout(ranking, place)->placed.layout, layout))
            return place;
    return FC_LEN(ranking->layouts) == ranking->max_count ? ranking->max_count - 1 : FC_NONE;
}

double fc_layout_ranking_limit_s(const FcLayoutRanking *ranking, const FcStepLayout *layout)
{
    const int32_t rival = rival_of(ranking, layout);
    return rival == FC_NONE ? INFINITY : fc_ranked_layout(ranking, rival)->step.step_s;
}

void fc_layout_ranking_add(FcLayoutRanking *ranking, const FcTimedLayout *timed)
{
    const int32_t rival = rival_of(ranking, &timed->placed.layout);
    if (timed->step.step_s >= fc_layout_ranking_limit_s(ranking, &timed->placed.layout))
        return;
    if (rival != FC_NONE)
        g_array_remove_index(ranking->layouts, (guint)rival);
    int32_t place = 0;
    while (place < FC_LEN(ranking->layouts) &&
           fc_ranked_layout(ranking, place)->step.step_s <= timed->step.step_s)
        place++;
    g_array_insert_vals(ranking->layouts, (guint)place, timed, 1);
}
