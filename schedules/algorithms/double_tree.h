/* NCCL's double binary tree. */
#pragma once

#include "base/core.h"

typedef struct {
    int32_t parent; /* -1 at the root */
    bool is_first_child;
} FcTreeLink;

/* A member's place in one of the two complementary binary trees over `count` members. */
FcTreeLink fc_double_tree_link(int32_t count, int32_t member, bool is_second_tree);
