/* Matching what a user typed against a NULL-terminated list of names. */
#pragma once

#include "base/core.h"

/* The index of `name` in any letter case, or -1. */
int32_t fc_names_find(const char *const *names, const char *name);

/* The name that `name` is most likely a slip for, or NULL if none is close. */
const char *fc_names_nearest(const char *const *names, const char *name);

/* The remedy for an unknown name: `did you mean "x"?`, or else the names to choose from. */
char *fc_names_advice(const char *const *names, const char *name);

/* The names whose bits are set, joined by commas. */
char *fc_names_of_bits(const char *const *names, uint32_t bits);
