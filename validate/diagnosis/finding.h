/* One answer to "why is it slow?". */
#pragma once

#include "validate/benchmark.h"

/* Findings are listed in this order. */
typedef enum {
    FC_SHOWN,    /* a log, a setting or a counter shows it */
    FC_INFERRED, /* it would explain the times */
    FC_HARMLESS,
} FcCertainty;

typedef struct {
    const char *cause; /* static */
    FcCertainty certainty;
    char *where;
    GString *evidence;
    char *remedy;
    char *cost;               /* in words */
    double busbw_bytes_per_s; /* with it and without, where they are known; else 0 */
    double healthy_bytes_per_s;
    bool stops_the_job;
    double likelihood; /* of an inferred cause; else 0 */
    char *change;      /* the options with which `sim` shows it, or NULL */
    char *next_test;   /* or NULL */
} FcFinding;

/* A list of FcFinding. */
GPtrArray *fc_findings_new(void);
/* Takes `where` over. A kind of fault gets its usual remedy. */
FcFinding *fc_findings_add(GPtrArray *findings, const char *cause, char *where, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* The first with that cause, or NULL. */
FcFinding *fc_findings_find(const GPtrArray *findings, const char *cause);
/* Likeliest first, and of those that are shown, the costliest. */
void fc_findings_sort(GPtrArray *findings);

/* Replaces one of its texts. */
void fc_finding_set(char **text, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `what` is the run that gave the two bandwidths. */
void fc_finding_set_cost(FcFinding *finding, double busbw_bytes_per_s, double healthy_bytes_per_s,
                         const char *what);
double fc_finding_lost_share(const FcFinding *finding);

/* The job on which findings are priced. */
typedef struct {
    const FcJob *job;
    bool is_assumed; /* nothing described the cluster */
} FcYardstick;

/* Simulates `change`, against the description without `variable` (or NULL), and sets the cost where it hurts
 * large calls most. */
void fc_finding_price(FcFinding *finding, const FcYardstick *yardstick, const char *change,
                      const char *variable);
