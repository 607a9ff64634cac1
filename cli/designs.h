/* The designs that an invocation describes: each cluster and --design, at every point of the grid of --vary. */
#pragma once

#include "cli/command.h"
#include "study/equipment.h"
#include "study/value.h"
#include "topologies/fabric_design.h"

typedef struct FcDesign FcDesign;

/* A design's lead over one with better hardware, which a setting of that one takes away. */
typedef struct {
    const FcDesign *better; /* NULL if it has no such lead */
    const char *setting;
    FcDesignPoint remedied; /* the better one's, with the setting */
} FcFalseLead;

struct FcDesign {
    char *name;
    GString *choices;   /* its point of the grid, as options */
    FcInvocation setup; /* all that describes it, its warnings, and its JSON */
    GError *failure;    /* nothing below holds if it could not be built */
    char *cluster_name; /* or NULL */
    char *cluster_xml;
    char *twin_key; /* designs of one grid with the same key take the same time */
    FcNet net;
    int32_t first_seed;
    bool hashes_paths;
    bool is_scattered;
    bool can_be_moved;    /* its placement is a choice, and may matter */
    bool has_idle_planes; /* they save it no tier */
    int32_t spare_nodes;  /* outside the job */
    bool has_room;        /* for a copy of it */
    char *work_key;       /* the same for designs that do the same work under the same settings */
    FcEquipment equipment;
    FcBillOfMaterials *fabric;
    FcBillOfMaterials *gpus;
    FcDesignPoint point; /* without its times until it has been timed */
    bool lacks_memory;
    bool is_lead_checked;
    FcFalseLead false_lead;
    GArray *remedied;   /* FcDesignPoint, by the settings that were tried on it */
    const char *remark; /* why it cannot win; or NULL */
};

/* An array of FcDesign, built and priced; or NULL. `axes` are texts like "taper=1,2". */
GPtrArray *fc_designs_new(const FcInvocation *invocation, const GPtrArray *axes, int32_t threads,
                          GError **error);

bool fc_axes_vary(const GPtrArray *axes, const char *option);
bool fc_option_gives_sizes(const char *name);
/* Whether sim or replay is to be given this option. */
bool fc_option_describes_case(const char *name);
