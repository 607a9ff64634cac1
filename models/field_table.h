/* For the files that list the keys of a kind of part. */
#pragma once

#include <stddef.h>

#include "base/units.h"
#include "models/field.h"

/* Each fills the start of an FcField for a member of the struct that PART names. */
#define FIELD(name, member, kind) .key = (name), .offset = offsetof(PART, member), .type = (kind)
#define REAL(name, member, low, high, scale)                                                                   \
    FIELD(name, member, FC_FIELD_REAL), .min = (low), .max = (high), .unit = (scale)
#define RATE(name, member) REAL(name, member, 1e-6, 1e9, FC_GBS)
#define BIT_RATE(name, member) REAL(name, member, 1e-6, 1e6, FC_GBPS)
#define TIME(name, member) REAL(name, member, 0, 1e7, FC_US)
#define SHARE(name, member) REAL(name, member, 1e-3, 1, 1)
#define FACTOR(name, member) REAL(name, member, 1e-3, 1e3, 1)
#define INTEGER(name, member, low, high) FIELD(name, member, FC_FIELD_INTEGER), .min = (low), .max = (high)
