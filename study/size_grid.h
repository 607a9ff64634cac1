/* The designs that size searches. */
#pragma once

#include "study/study.h"

/* Texts like "taper=1,2", or NULL. What the command line neither fixes nor varies itself is searched. */
GPtrArray *fc_size_axes(const FcOptions *options, GError **error);

/* Drops the designs that failed, saying so. Fails if none is left. */
bool fc_size_drop_failed(const FcStudy *study, GError **error);

/* Leaves the designs in order of cost. One with an unpriced part that another does without can never be chosen,
 * so it stays only if all are so, and the names of its unpriced parts go to `lacking`. */
void fc_size_thin_out(const FcStudy *study, GPtrArray *lacking);
