/* Matching what a user typed against a NULL-terminated list of names. */
#pragma once

#include "base/core.h"

/* The index of `name` in any letter case, or -1. */
int32_t fc_names_find(const char *const *names, const char *name);

/* Orders names as people do: in any letter case, and numbers by their values. */
int fc_names_compare(const char *one, const char *other);

/* The name that `name` is most likely a typing error for, or NULL if none is close. */
const char *fc_names_nearest(const char *const *names, const char *name);

/* The remedy for an unknown name: `did you mean "x"?`, or else the names to choose from. */
char *fc_names_advice(const char *const *names, const char *name);

/* Sorts a list of words, and writes each distinct one with its count: "2 x a, 1 x b", or "a=2,b=1". */
char *fc_names_tally(GPtrArray *words, const char *joint, const char *separator, bool is_count_first);
/* For g_ptr_array_sort: fc_names_compare. */
gint fc_names_order(gconstpointer one, gconstpointer other);

/* The names whose bits are set, joined by commas. */
char *fc_names_of_bits(const char *const *names, uint32_t bits);
