/* A cluster and the job on it as the user described them, still as text: from our cluster XML, a node file
 * or a ready cluster, with options laid over. spec_open.h reads one, spec_options.h lays options over it,
 * and cluster.h gives the text its meaning. */
#pragma once

#include "topologies/network.h"

typedef enum {
    FC_SCOPE_NODES, /* may differ between groups of nodes */
    FC_SCOPE_FABRIC,
    FC_SCOPE_JOB,
} FcScope;

/* A command-line option, and the XML attribute of the same name. */
typedef struct {
    const char *name;
    FcScope scope;
    const char *value_name; /* NULL for a flag */
    const char *help;
} FcSpecOption;

/* The origin of an option's value that is one of several in a sweep. */
#define FC_SWEPT ((FcOrigin){NULL, -2})

/* Ends with a null name. */
extern const FcSpecOption fc_spec_options[];

/* The option of that name in a list that ends with a null name, or NULL. */
const FcSpecOption *fc_spec_find_option(const FcSpecOption *options, const char *name);

typedef struct {
    FcOrigin origin;
    FcSettings *settings;
    FcXml *system;           /* the node's NCCL topology, or NULL for a preset */
    const char *path;        /* interned: the file that `system` was read from; or NULL */
    const char *likely_node; /* interned: the preset to assume if nothing describes the node; or NULL */
} FcNodeGroup;

typedef struct {
    char *name;
    GPtrArray *groups;      /* FcNodeGroup; at least one */
    FcSettings *settings;   /* of the fabric and the job */
    GPtrArray *faults;      /* FcXml */
    FcSettings *parameters; /* laid over the catalogue */
    FcSettings *variables;  /* NCCL_* */
    FcWarnings *warnings;   /* raised in reading it; building the cluster passes them on */
    FcXml *graphs;          /* NCCL graph XML that stands in for the channel search, or NULL */
    FcNetwork *network;     /* the switches and cables as built, or NULL for a generated fabric */
    GPtrArray *sources;     /* FcXml: for each inventory that was read, its kind and the facts that it gave */
    GArray *repairs;        /* FcRepair (repair.h), or NULL; for what-ifs, and never written */
} FcSpec;

/* A cluster of one node, of which nothing is said yet. */
FcSpec *fc_spec_new(void);
/* A copy that may be changed freely, without the repairs. XML elements and the network are shared between
 * copies and threads: replace them, and never edit one. */
FcSpec *fc_spec_copy(const FcSpec *spec);
void fc_spec_free(FcSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcSpec, fc_spec_free)

FcNodeGroup *fc_spec_add_group(FcSpec *spec, FcOrigin origin);
/* `text` is as --fault takes it. */
bool fc_spec_add_fault(FcSpec *spec, const char *text, GError **error);

/* The option that asks for a generated fabric in place of the listed network, or NULL. */
const FcSetting *fc_spec_replacing_option(const FcSpec *spec);

/* Fails, saying what kind of file `root` starts and that `wanted` should be given. */
bool fc_spec_refuse_root(const FcXml *root, const char *wanted, GError **error);

/* Warns that each `count` GPUs or nodes, as `unit` says, were taken for one scale-up domain. */
void fc_warn_of_assumed_domains(FcWarnings *warnings, int32_t count, const char *unit);
