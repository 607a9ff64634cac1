/* What the fuzzer's files share. */
#pragma once

#include "study/scenario/open.h"

/* A parser is fed the file first, which is fast. What it accepts then goes through a command, whose line has
 * "@" for the file, so that the code behind the parser meets it too. */
typedef struct {
    const char *name;
    bool (*parse)(const char *path, const void *argument, FcWarnings *warnings, GError **error);
    const void *argument;
    const char *command; /* or NULL */
} FuzzTarget;

/* Ends with a null name. */
extern const FuzzTarget fuzz_targets[];

/* The file is what the other side sends over the executor's control connection. */
bool feed_bootstrap_root(const char *path, const void *argument, FcWarnings *warnings, GError **error);
bool feed_rank(const char *path, const void *argument, FcWarnings *warnings, GError **error);
/* The same for a connection that carries data. */
bool feed_stream(const char *path, const void *argument, FcWarnings *warnings, GError **error);
/* The file is a process's handshake request and the bootstrap root's reply. */
bool feed_handshake(const char *path, const void *argument, FcWarnings *warnings, GError **error);
