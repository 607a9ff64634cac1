/* Turning bytes into UTF-8. ICU names their encoding, and iconv converts them. */
#pragma once

#include "base/core.h"

/* "UTF-16LE" or "UTF-16BE" if the start of a stream is that, with a byte-order mark or without; else NULL. */
const char *fc_wide_encoding_of(const char *start, size_t length);
/* Returns the text and sets its length, or returns NULL if the bytes are not valid in that encoding. The last
 * character may be incomplete, and then is not `used`. */
char *fc_decode_block(const char *encoding, const char *bytes, size_t length, size_t *used,
                      size_t *text_length);

/* A whole text in UTF-8 or Windows-1252, as UTF-8; or NULL if it is neither. */
char *fc_decode_text(const char *bytes, size_t length);
