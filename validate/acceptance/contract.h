/* The contract file. */
#pragma once

#include <jansson.h>

#include "validate/acceptance/tests.h"

/* A contract is the JSON that `sim --acceptance` prints, in which this is "tests". */
json_t *fc_acceptance_to_json(const GArray *tests);
/* All but its smaller sizes. */
json_t *fc_acceptance_test_to_json(const FcAcceptanceTest *test);
GArray *fc_acceptance_read(const char *path, GError **error);
