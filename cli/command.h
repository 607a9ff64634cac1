/* A command: its options and help, and the arguments that it was given. */
#pragma once

#include <jansson.h>

#include "base/settings.h"

typedef struct {
    const char *name;
    char letter;
    const char *value_name; /* NULL for a flag */
    const char *help;
} FcOption;

typedef enum {
    FC_FORMAT_TEXT,
    FC_FORMAT_JSON,
    FC_FORMAT_CSV,
} FcFormat;

/* One run of a command. It prints nothing itself: main does, so that a failure leaves no half output. */
typedef struct FcInvocation {
    const char *operand;   /* or NULL */
    GPtrArray *companions; /* further inventories of the cluster that `operand` starts; interned */
    GPtrArray *files;      /* the operands of a command that takes files; interned */
    FcSettings *options;   /* the last value of each; flags are "true" */
    GPtrArray *faults;     /* the repeatable options' texts */
    GPtrArray *jobs;
    GPtrArray *axes; /* of --vary */
    GPtrArray *designs;
    GPtrArray *mixes;
    GString *command_line; /* as a shell would take it */
    FcSettings *parameters;
    FcSettings *variables;
    FcFormat format;
    FcWarnings *warnings;
    GString *text; /* the result, as text or CSV */
    json_t *json;  /* the result's fields, beside "format" and "warnings" */
    int32_t printed_warnings;
    bool (*print)(struct FcInvocation *invocation, GError **error); /* may be NULL */
} FcInvocation;

typedef struct {
    const char *name;
    const char *operand_name;
    const char *summary;
    const char *examples;
    bool takes_cluster;
    bool takes_collective;
    bool takes_workload;
    bool takes_prices;
    bool takes_files;
    const FcOption *options; /* its own; ends with a null name */
    /* A failed check returns false with FC_ERROR_CHECK, and its result is still printed. */
    bool (*run)(FcInvocation *invocation, GError **error);
} FcCommand;

extern const FcCommand fc_command_sim;
extern const FcCommand fc_command_plan;
extern const FcCommand fc_command_verify;
extern const FcCommand fc_command_topo;
extern const FcCommand fc_command_replay;
extern const FcCommand fc_command_parts;
extern const FcCommand fc_command_compare;
extern const FcCommand fc_command_size;
extern const FcCommand fc_command_run;
extern const FcCommand fc_command_validate;
extern const FcCommand fc_command_calibrate;
extern const FcCommand fc_command_diagnose;

/* In the order of the help; ends with NULL. */
extern const FcCommand *const fc_commands[];
const FcCommand *fc_command_named(const char *name, GError **error);

/* Parses the words after the command's name and runs it. Sets no result for --help but the help text. */
bool fc_command_invoke(const FcCommand *command, char **words, FcInvocation *invocation, GError **error);

FcInvocation fc_invocation_new(void);
/* Lays the operand, options, faults, jobs, parameters and variables of `other` over those of `invocation`. */
void fc_invocation_overlay(FcInvocation *invocation, const FcInvocation *other);
/* Parses the value of an option that holds options, which are those that `shape` takes. */
bool fc_invocation_parse(FcInvocation *invocation, FcCommand shape, const char *text, GError **error);
void fc_invocation_clear(FcInvocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcInvocation, fc_invocation_clear)

/* Has the warnings and text so far printed now, for a command whose rows are slow to come. */
static inline bool fc_invocation_flush(FcInvocation *invocation, GError **error)
{
    return !invocation->print || invocation->print(invocation, error);
}

/* A JSON string of any bytes. */
json_t *fc_json_text(const char *text);
/* A JSON array of the strings. */
json_t *fc_json_texts(const GPtrArray *texts);
json_t *fc_json_warnings(const FcWarnings *warnings);

/* Null unless it is known and finite. */
json_t *fc_json_real_if(bool is_known, double value);

/* The number at a key, or 0. */
static inline double fc_json_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}
