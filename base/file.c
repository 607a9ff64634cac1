#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/cache.h"
#include "base/encoding.h"
#include "base/input.h"
#include "base/output_guard.h"
#include "base/text.h"

#define LARGEST_FILE_BYTES (256 * FC_MIB)

static bool read_bytes(const char *path, GString *bytes, GError **error)
{
    g_autoptr(FcInput) input = fc_input_open(path, error);
    if (!input)
        return false;
    bool is_too_large = fc_input_stored_bytes(input) > LARGEST_FILE_BYTES;
    for (FcBytes block = {"", 1}; block.length > 0 && !is_too_large;) {
        if (!fc_input_take(input, FC_MIB, &block, error))
            return false;
        if (memchr(block.bytes, 0, block.length))
            return fc_fail_at(error, fc_origin(path, 0), "this is not a text file; save it as UTF-8");
        is_too_large = (int64_t)(bytes->len + block.length) > LARGEST_FILE_BYTES;
        g_string_append_len(bytes, block.bytes, is_too_large ? 0 : (gssize)block.length);
    }
    return !is_too_large || fc_fail_at(error, fc_origin(path, 0),
                                       "the file is past the limit of 256 MiB; check that it is the right one");
}

static char *read_text(const char *path, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (!read_bytes(path, bytes, error))
        return NULL;
    char *text = fc_decode_text(bytes->str, bytes->len);
    if (text)
        fc_text_clean(text);
    else
        fc_fail_at(error, fc_origin(path, 0), "this is not a text file; save it as UTF-8");
    return text;
}

static gpointer load_text(const void *path, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    return read_text(path, error);
}

char *fc_file_read_text(const char *path, GError **error)
{
    static const FcLoader loader = {load_text, g_free};
    return g_strdup(fc_cache_load(&loader, path, path, NULL, error));
}

static gint by_path(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

GPtrArray *fc_folder_entries(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &cause);
    if (!folder) {
        fc_fail(error, "%s; give a readable folder", cause->message);
        return NULL;
    }
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name = NULL; (name = g_dir_read_name(folder));)
        if (name[0] != '.')
            g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    g_ptr_array_sort(paths, by_path);
    return paths;
}

static bool write_stream(const char *path, const char *bytes, size_t length, GError **error)
{
    FILE *file = fopen(path, "w");
    bool written = file && fwrite(bytes, 1, length, file) == length;
    if (file && fclose(file) != 0)
        written = false;
    if (!written)
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_IO, g_strerror(errno));
    return written;
}

/* Ctrl-C waits until the temporary file has its name or is gone. */
static void replace(const char *path, const char *bytes, size_t length, int mode, GError **error)
{
    sigset_t endings;
    sigset_t before;
    sigemptyset(&endings);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *number; number++)
        sigaddset(&endings, *number);
    pthread_sigmask(SIG_BLOCK, &endings, &before);
    g_file_set_contents_full(path, bytes, (gssize)length,
                             G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool fc_file_write_bytes(const char *path, const char *bytes, size_t length, GError **error)
{
    if (!fc_check_not_cancelled(error) || !fc_output_guard_write(path, error))
        return false;
    /* A rename must replace the file that a link points to, and never a device or a pipe. */
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    g_autofree char *target = exists ? realpath(path, NULL) : NULL;
    g_autoptr(GError) cause = NULL;
    if (exists && !S_ISREG(status.st_mode))
        write_stream(path, bytes, length, &cause);
    else
        replace(target ? target : path, bytes, length, exists ? (int)(status.st_mode & 0777) : 0666, &cause);
    if (cause)
        fc_set_error(error, FC_ERROR_RUN, fc_origin(path, 0),
                     "not written: %s; choose another path or free space", cause->message);
    return !cause;
}

bool fc_file_write(const char *path, const char *text, GError **error)
{
    return fc_file_write_bytes(path, text, strlen(text), error);
}

const char *fc_embedded_text(const char *folder, const char *name, const char *suffix)
{
    g_autofree char *path = g_strconcat(folder, "/", name, suffix, NULL);
    for (const FcEmbeddedFile *file = fc_embedded_files; file->path; file++)
        if (g_ascii_strcasecmp(file->path, path) == 0)
            return file->text;
    return NULL;
}

GStrv fc_embedded_names(const char *folder, const char *suffix)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const FcEmbeddedFile *file = fc_embedded_files; file->path; file++) {
        if (!g_str_has_prefix(file->path, folder) || !g_str_has_suffix(file->path, suffix))
            continue;
        const char *start = file->path + strlen(folder) + 1;
        g_autofree char *name = g_strndup(start, strlen(start) - strlen(suffix));
        g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}
