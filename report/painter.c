#include "report/painter.h"

#include <glib/gstdio.h>

#include "base/file.h"

/* It works in a folder of its own, so it never sees the user's path and cannot leave half a picture. */
static bool draw(const FcPainter *painter, const char *folder, const char *script, const char *data,
                 char **picture, gsize *length, GError **error)
{
    g_autofree char *found = g_find_program_in_path(painter->words[0]);
    if (!found) {
        g_set_error(error, FC_ERROR, FC_ERROR_RUN, "%s is not installed; %s", painter->words[0],
                    painter->remedy);
        return false;
    }
    g_autofree char *program = g_canonicalize_filename(found, NULL);
    g_autofree char *script_path = g_build_filename(folder, "script", NULL);
    g_autofree char *data_path = g_build_filename(folder, "data", NULL);
    g_autofree char *picture_path = g_build_filename(folder, "picture", NULL);
    g_autofree char *complaint = NULL;
    int status = 0;
    FcPainter call = *painter;
    call.words[0] = program;
    bool ok = g_file_set_contents(script_path, script, -1, error) &&
              g_file_set_contents(data_path, data, -1, error) &&
              g_spawn_sync(folder, (char **)call.words, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL,
                           &complaint, &status, error);
    if (ok && (status != 0 || !g_file_get_contents(picture_path, picture, length, NULL) || *length == 0)) {
        g_set_error(error, FC_ERROR, FC_ERROR_RUN,
                    "%s failed (%.300s); check that it is a recent release, built with cairo",
                    painter->words[0], g_strstrip(g_strdelimit(complaint, "\n", ' ')));
        ok = false;
    }
    (void)g_remove(script_path);
    (void)g_remove(data_path);
    (void)g_remove(picture_path);
    return ok;
}

GBytes *fc_painter_draw(const FcPainter *painter, const char *script, const char *data, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("fabricast-XXXXXX", error);
    g_autofree char *picture = NULL;
    gsize length = 0;
    const bool ok = folder && draw(painter, folder, script, data, &picture, &length, error);
    if (folder)
        (void)g_rmdir(folder);
    return ok ? g_bytes_new_take(g_steal_pointer(&picture), length) : NULL;
}

bool fc_painter_write(const FcPainter *painter, const char *path, const char *script, const char *data,
                      GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) picture = fc_painter_draw(painter, script, data, &cause);
    if (!picture)
        fc_set_error(error, FC_ERROR_RUN, fc_origin(path, 0), "not written: %s%s", cause->message,
                     cause->domain == G_FILE_ERROR ? "; choose another path or free space" : "");
    return picture &&
           fc_file_write_bytes(path, g_bytes_get_data(picture, NULL), g_bytes_get_size(picture), error);
}
