/* The ranks and process groups of a text workload. */
#pragma once

#include "base/intern.h"
#include "base/settings.h"
#include "traces/workload.h"

typedef struct {
    FcWorkload *workload;
    GPtrArray *names;    /* of the group sets, then NULL */
    FcIntern *places;    /* every group set's members, in order */
    GArray *first_place; /* int32_t, by group set */
} FcTextGroups;

/* Makes the workload, with `world` as group set 0. */
void fc_text_groups_init(FcTextGroups *groups, const char *path, int32_t rank_count);
void fc_text_groups_clear(FcTextGroups *groups);

/* `words` are those after "group". */
bool fc_text_groups_add(FcTextGroups *groups, char **words, FcOrigin origin, GError **error);
/* The index of `rank` in the group set's ranks, or -1. */
int32_t fc_text_groups_place(const FcTextGroups *groups, int32_t process_groups, int32_t rank);
/* Gives a dispatch or combine its size from its fields, and its group set their routing. */
bool fc_text_groups_route(FcTextGroups *groups, const FcSettings *fields, FcOrigin origin, FcOp *call,
                          GError **error);

/* Appends a list such as "0-3,8" or "0-15:4" to `ranks`. */
bool fc_text_ranks(const char *list, int32_t rank_count, FcOrigin origin, GArray *ranks, GError **error);

/* Whether a word is a field that needs no value. */
bool fc_text_is_flag(const char *word);
/* The value of each `key=value` word, by lower-case key; a bare word has the value "true". */
bool fc_text_fields(char **words, const char *const *known, const char *owner, FcOrigin origin,
                    FcSettings *fields, GError **error);
