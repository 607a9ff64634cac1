/* Something that is wrong with a cluster as it was built, and the changes that would repair it. */
#pragma once

#include "topologies/repair.h"
#include "topologies/spec.h"

/* Replaces a listed cable, or adds one. A cable that leads nowhere removes it. */
typedef struct {
    int32_t listed; /* FC_NONE to add */
    FcListedCable cable;
} FcRecabling;

typedef struct {
    const char *cause; /* static: a kind of fault, "wrong-rail", "nvlink-fabric" or "uneven-uplinks" */
    char *where;
    char *evidence;
    const char *remedy; /* static */
    GArray *repairs;    /* FcRepair */
    GArray *recablings; /* FcRecabling */
    const FcXml *fault; /* one that the description declares, or NULL */
} FcDefect;

/* An empty list of FcDefect pointers. */
GPtrArray *fc_defects_new(void);
/* Adds one, with the format's text as its evidence. Takes `where` over. */
FcDefect *fc_defects_add(GPtrArray *defects, const char *cause, char *where, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Repairs all of them but `kept`, which may be FC_NONE. `spec` is a copy of the cluster's. */
void fc_defects_repair(const GPtrArray *defects, int32_t kept, FcSpec *spec);
