/* A file or pipe of any size as a stream of bytes or lines. Gzip is unpacked on the way, UTF-16 becomes UTF-8,
 * and a byte-order mark is dropped. Text that starts with colour codes or a timestamp loses those of every
 * line. Reading fails once the context is cancelled. */
#pragma once

#include "base/error.h"
#include "base/units.h"

/* The limit on a line, a JSON value or a record. */
#define FC_LONGEST_VALUE_BYTES (16 * FC_MIB)

typedef struct FcInput FcInput;

/* Valid until the next call on its input. */
typedef struct {
    const char *bytes;
    size_t length;
} FcBytes;

FcInput *fc_input_open(const char *path, GError **error);
void fc_input_close(FcInput *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcInput, fc_input_close)

/* Its size on disk; 0 for a pipe. */
int64_t fc_input_stored_bytes(const FcInput *input);

/* The next 64 KiB or more without consuming them, followed by a zero byte. Fewer only where the file ends. */
bool fc_input_peek(FcInput *input, FcBytes *head, GError **error);
/* Consumes the next `count` bytes, at most FC_LONGEST_VALUE_BYTES. Fewer only where the file ends. */
bool fc_input_take(FcInput *input, size_t count, FcBytes *taken, GError **error);
/* Consumes a line, and gives it without its end (LF or CRLF), or NULL after the last. The caller may change the
 * text, which is valid until the next call. A zero byte within the line becomes a blank. */
bool fc_input_line(FcInput *input, char **line, GError **error);

/* The file, and the line that fc_input_line gave last. */
FcOrigin fc_input_origin(const FcInput *input);

/* Adds a sentence to an input error about the last line of a file that the current context has read, if that
 * line has no end. */
void fc_input_note_if_cut_off(GError *error);

static inline bool fc_bytes_contain(FcBytes bytes, const char *text)
{
    return memmem(bytes.bytes, bytes.length, text, strlen(text)) != NULL;
}
