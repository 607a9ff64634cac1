/* The shape that NVLS, NVLSTree and CollNetDirect share. Head h of each island owns a piece of the data and
 * sits on rail h: islands reduce to their heads, each rail's heads reduce among themselves, and heads spread
 * the result. */
#pragma once

#include "schedules/algorithm.h"

/* How heads reduce and spread data within their islands, and how those of a rail reduce among themselves. */
typedef struct {
    FcGraphKind kind;
    const FcPattern *pattern;
    FcRole member_role;
    FcRole head_role;
    bool uses_trees; /* else SHARP */
} FcHeadOptions;

void fc_build_with_heads(const FcBuildArgs *args, const FcHeadOptions *plan);
