/* Chooses nodes that lie in few groups at each level of a hierarchy. */
#pragma once

#include "base/core.h"

enum {
    FC_FIT_LEVELS = 3
};

typedef struct {
    int32_t groups[FC_FIT_LEVELS]; /* the widest first */
    int32_t node;
} FcFitNode;

typedef enum {
    FC_FIT_FULL, /* fills the largest groups, and puts the rest in the smallest that holds it as tightly */
    FC_FIT_EVEN, /* takes as few of the widest groups, but shares the nodes evenly between them */
} FcFit;

/* Sorts `choices` (FcFitNode), of which there are at least `need`, and appends the chosen to `nodes` (int32_t).
 */
void fc_best_fit(GArray *choices, int32_t need, FcFit fit, GArray *nodes);
