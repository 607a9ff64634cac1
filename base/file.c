#include "base/file.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/units.h"

#define LARGEST_FILE_BYTES (256 * FC_MIB)

static bool read_bytes(const char *path, GString *bytes, GError **error)
{
    const FcOrigin origin = fc_origin(path, 0);
    FILE *file = fopen(path, "rb");
    if (!file)
        return fc_fail_at(error, origin, "%s; check the path", g_strerror(errno));
    struct stat status;
    bool too_large = fstat(fileno(file), &status) == 0 && status.st_size > LARGEST_FILE_BYTES;
    char block[1 << 16];
    for (size_t got = 1; got > 0 && !too_large; too_large = (int64_t)bytes->len > LARGEST_FILE_BYTES) {
        got = fread(block, 1, sizeof block, file);
        g_string_append_len(bytes, block, (gssize)got);
    }
    const int failure = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (failure)
        return fc_fail_at(error, origin, "%s; give a readable file", g_strerror(failure));
    if (too_large)
        return fc_fail_at(error, origin,
                          "the file is past the limit of 256 MiB; check that it is the right one");
    return true;
}

static const char *encoding_of(const GString *bytes)
{
    const char *start = bytes->str;
    if (bytes->len >= 2 && (g_str_has_prefix(start, "\xff\xfe") || (start[0] && !start[1])))
        return "UTF-16LE";
    if (bytes->len >= 2 && (g_str_has_prefix(start, "\xfe\xff") || (!start[0] && start[1])))
        return "UTF-16BE";
    return g_utf8_validate_len(start, bytes->len, NULL) ? "UTF-8" : "WINDOWS-1252";
}

void fc_text_clean(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        if (from[0] == '\xef' && from[1] == '\xbb' && from[2] == '\xbf') {
            from += 3;
        } else if (from[0] == '\xc2' && from[1] == '\xa0') {
            *to++ = ' ';
            from += 2;
        } else if (from[0] == '\x1b' && from[1] == '[') {
            from += 2 + strspn(from + 2, "0123456789;");
            from += g_ascii_isalpha(*from) ? 1 : 0;
        } else if (*from == '\r') {
            from += strspn(from, "\r") > 1 && from[strspn(from, "\r")] == '\n' ? strspn(from, "\r") : 1;
            if (*from != '\n')
                *to++ = '\n';
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

char *fc_file_read_text(const char *path, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (!read_bytes(path, bytes, error))
        return NULL;
    gsize length = 0;
    g_autofree char *text =
        g_convert(bytes->str, (gssize)bytes->len, "UTF-8", encoding_of(bytes), NULL, &length, NULL);
    if (!text || strlen(text) != length) {
        fc_fail_at(error, fc_origin(path, 0), "this is not a text file; %s",
                   g_str_has_prefix(bytes->str, "\x1f\x8b") ? "unpack it with gunzip" : "save it as UTF-8");
        return NULL;
    }
    fc_text_clean(text);
    return g_steal_pointer(&text);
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

bool fc_file_write_bytes(const char *path, const char *bytes, size_t length, GError **error)
{
    /* A rename must replace the file that a link points to, and never a device or a pipe. */
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    g_autofree char *target = exists ? realpath(path, NULL) : NULL;
    g_autoptr(GError) cause = NULL;
    if (exists && !S_ISREG(status.st_mode))
        write_stream(path, bytes, length, &cause);
    else
        g_file_set_contents_full(target ? target : path, bytes, (gssize)length,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                 exists ? (int)(status.st_mode & 0777) : 0666, &cause);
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
