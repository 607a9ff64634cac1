/* JSON that is small enough to be held whole. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Fails on nesting past 64 deep and on a string past 16 MiB. `origin` is that of the text's first line. */
bool fc_json_check_limits(const char *text, FcOrigin origin, GError **error);

/* `remedy` ends the message for text that is not JSON. */
json_t *fc_json_parse(const char *text, const char *file, const char *remedy, GError **error);

/* The string at a key, or "". */
const char *fc_json_text_at(const json_t *object, const char *key);
