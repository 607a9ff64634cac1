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
    const char *operand; /* or NULL */
    GPtrArray *files;    /* the operands of a command that takes files; interned */
    FcSettings *options; /* the last value of each; flags are "true" */
    GPtrArray *faults;   /* the repeatable options' texts */
    GPtrArray *jobs;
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
extern const FcCommand fc_command_run;
extern const FcCommand fc_command_validate;
extern const FcCommand fc_command_calibrate;

/* Parses the words after the command's name and runs it. Sets no result for --help but the help text. */
bool fc_command_invoke(const FcCommand *command, char **words, FcInvocation *invocation, GError **error);

FcInvocation fc_invocation_new(void);
void fc_invocation_clear(FcInvocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcInvocation, fc_invocation_clear)

/* Has the warnings and text so far printed now, for a command whose rows are slow to come. */
static inline bool fc_invocation_flush(FcInvocation *invocation, GError **error)
{
    return !invocation->print || invocation->print(invocation, error);
}

/* A JSON string of any bytes. */
json_t *fc_json_text(const char *text);
