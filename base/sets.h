/* Union-find: disjoint sets of the numbers below a count. Each set is known by its lowest member. */
#pragma once

#include "base/core.h"

/* To be released with g_free. */
static inline int32_t *fc_sets_new(int32_t count)
{
    int32_t *sets = FC_NEW(int32_t, count);
    for (int32_t i = 0; i < count; i++)
        sets[i] = i;
    return sets;
}

static inline int32_t fc_set_of(int32_t *sets, int32_t member)
{
    while (sets[member] != member)
        member = sets[member] = sets[sets[member]];
    return member;
}

static inline void fc_sets_join(int32_t *sets, int32_t one, int32_t other)
{
    const int32_t a = fc_set_of(sets, one);
    const int32_t b = fc_set_of(sets, other);
    sets[MAX(a, b)] = MIN(a, b);
}
