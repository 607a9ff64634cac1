/* What a GPU says of its NVLink fabric. GPUs with the same cluster UUID and clique id are one domain. */
#pragma once

#include "base/settings.h"

typedef struct {
    uint64_t uuid[2];
    int64_t id;
    bool has_uuid;
    bool has_id;
} FcClique;

/* Reads the two settings of those names, and leaves alone what they do not give. */
bool fc_clique_read(const FcSettings *settings, const char *uuid_name, const char *id_name, FcClique *clique,
                    GError **error);

/* Whether the UUID names a fabric, which other servers may be on. */
static inline bool fc_clique_has_fabric(const FcClique *clique)
{
    return clique->uuid[0] != 0 || clique->uuid[1] != 0;
}

static inline bool fc_clique_same_fabric(const FcClique *a, const FcClique *b)
{
    return a->uuid[0] == b->uuid[0] && a->uuid[1] == b->uuid[1];
}

/* Servers with no NVLink to the outside report a UUID of zeros. */
static inline bool fc_clique_is_zero(const FcClique *clique)
{
    return clique->has_uuid && !fc_clique_has_fabric(clique);
}

/* Beside a UUID of zeros the id means nothing. */
static inline int64_t fc_clique_id(const FcClique *clique)
{
    return fc_clique_is_zero(clique) ? 0 : clique->id;
}

static inline bool fc_clique_equal(const FcClique *a, const FcClique *b)
{
    return fc_clique_same_fabric(a, b) && fc_clique_id(a) == fc_clique_id(b);
}
