/* Gives each distinct fixed-size record a dense number, in order of first appearance. It is for hot
 * loops where GHashTable's allocation for each key would dominate. */
#pragma once

#include "base/core.h"

typedef struct {
    uint64_t *words; /* the records, end to end */
    int32_t record_words;
    int32_t count;
    int32_t *slots; /* a record's number plus one, or 0 */
    int32_t slot_count;
} FcIntern;

/* Records are compared as bytes: they must have no padding, and a size that is a multiple of 8. */
FcIntern *fc_intern_new(size_t record_bytes);
void fc_intern_free(FcIntern *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcIntern, fc_intern_free)

int32_t fc_intern(FcIntern *table, const void *record);
/* The record's number, or -1 if it was never added. */
int32_t fc_intern_find(const FcIntern *table, const void *record);

/* The records as an array; valid until the next one is added. */
#define FC_INTERNED(table, type) ((const type *)(const void *)(table)->words)

/* The indices (a GArray of int32_t) that have each distinct key, in order of first appearance. */
GPtrArray *fc_group_by(const int64_t *keys, int32_t count);
