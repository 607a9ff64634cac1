/* Ranks as processes that a test starts, signals and waits for. */
#pragma once

#include "tests/support.h"

typedef struct {
    GPid pid;
    const char *log; /* the path of its standard output and error */
} Process;

/* Starts `fabricast run` with these options, after the shell's variable assignments in `variables`. */
Process start_run(const char *variables, const char *options);
/* The same as one rank of a job that meets at a loopback port. */
Process start_rank(int32_t rank, int32_t ranks, int32_t port, const char *variables, const char *options);
int32_t free_port(void);

/* Returns once the process has printed this. */
void await_output(Process process, const char *text);
/* The exit status, or 128 plus the signal. A process that outlasts the limit is killed and fails the test. */
int32_t await_end(Process process, double limit_s);
/* The process that runs a rank, from the list of devices in the log. */
GPid pid_of_rank(Process printer, int32_t rank);
/* Whether the process has ended, though it may await its parent. */
bool is_gone(GPid pid);
