/* Text files in, whole files out, and the data files compiled into the program. */
#pragma once

#include "base/error.h"

/* A whole file, read as input.h does, as clean UTF-8 (text.h); it may also be Windows-1252. Line numbers are
 * kept. It is read once in a context. */
char *fc_file_read_text(const char *path, GError **error);

/* The paths of a folder's entries that are not hidden, in the order of their bytes. */
GPtrArray *fc_folder_entries(const char *path, GError **error);

/* Replaces the file with `text`, or leaves it as it was and sets a run error. A file that the command has read
 * is refused with an input error (output_guard.h). */
bool fc_file_write(const char *path, const char *text, GError **error);
bool fc_file_write_bytes(const char *path, const char *bytes, size_t length, GError **error);

typedef struct {
    const char *path; /* as in the source tree */
    const char *text;
} FcEmbeddedFile;

/* Made by scripts/embed; ends with a null entry. */
extern const FcEmbeddedFile fc_embedded_files[];

/* The text of `folder`/`name``suffix`, with `name` in any letter case, or NULL. */
const char *fc_embedded_text(const char *folder, const char *name, const char *suffix);
/* The names that fc_embedded_text knows in a folder. */
GStrv fc_embedded_names(const char *folder, const char *suffix);
