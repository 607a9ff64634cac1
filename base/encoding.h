/* Turning bytes into UTF-8. libmagic names their encoding, by fixed rules and not by statistics, so a file of
 * two lines is judged as surely as a long one. iconv converts them. */
#pragma once

#include "base/core.h"

typedef enum {
    FC_ENCODING_UTF8,
    FC_ENCODING_WINDOWS_1252, /* which includes ASCII and Latin-1 */
    FC_ENCODING_UTF16_LE,     /* both are known only by their byte-order mark */
    FC_ENCODING_UTF16_BE,
    FC_ENCODING_BINARY, /* it has zero bytes, or other control characters that text lacks */
} FcEncoding;

/* Looks at up to 1 MiB. */
FcEncoding fc_encoding_of(const char *bytes, size_t length);

/* Returns the text and sets its length, or returns NULL if the bytes are not valid in that encoding. Binary
 * data must be valid UTF-8. Where `used` is given, the last character may be incomplete, and is not used. */
char *fc_decode(FcEncoding encoding, const char *bytes, size_t length, size_t *used, size_t *text_length);
