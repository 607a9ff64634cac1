/* nccl-tests output made from the simulator's own times. */
#pragma once

#include "tests/support.h"

/* Writes what nccl-tests would print for `program` on H100 nodes that behave as `sim` does with `options`, and
 * returns the file's path. */
const char *synthetic_run(const char *name, const char *program, int32_t nodes, const char *options);

/* The JSON that a command prints, whose exit status must be `status`. */
json_t *printed_json(int32_t status, const char *command);
