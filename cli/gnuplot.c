#include "cli/gnuplot.h"

#include <glib/gstdio.h>

#include "base/file.h"

static bool has_suffix(const char *path, const char *suffix)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    return g_str_has_suffix(lower, suffix);
}

bool fc_picture_is_png(const char *path)
{
    return has_suffix(path, ".png");
}

bool fc_picture_check_path(const char *path, GError **error)
{
    return has_suffix(path, ".svg") || has_suffix(path, ".png") ||
           fc_fail(error, "--plot %s is of no known kind; end the name with .svg or .png", path);
}

bool fc_gnuplot_is_installed(void)
{
    g_autofree char *found = g_find_program_in_path("gnuplot");
    return found != NULL;
}

/* Within single quotes gnuplot expands nothing. It miscounts doubled ones, so they become typographic. */
void fc_gnuplot_quote(GString *script, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_string_append_c(script, '\'');
    for (const char *c = valid; *c; c++) {
        if (*c == '\'')
            g_string_append(script, "\u2019");
        else
            g_string_append_c(script, g_ascii_iscntrl(*c) ? ' ' : *c);
    }
    g_string_append_c(script, '\'');
}

/* gnuplot works in a folder of its own, so it never sees the user's path and cannot leave half a picture. */
static bool draw(const char *folder, const char *script, const char *data, char **picture, gsize *length,
                 GError **error)
{
    g_autofree char *found = g_find_program_in_path("gnuplot");
    if (!found) {
        g_set_error_literal(error, FC_ERROR, FC_ERROR_RUN,
                            "gnuplot is not installed; install it (Debian: gnuplot-nox), or use --csv");
        return false;
    }
    g_autofree char *program = g_canonicalize_filename(found, NULL);
    g_autofree char *script_path = g_build_filename(folder, "script", NULL);
    g_autofree char *data_path = g_build_filename(folder, "data", NULL);
    g_autofree char *picture_path = g_build_filename(folder, "picture", NULL);
    g_autofree char *complaint = NULL;
    int status = 0;
    bool ok = g_file_set_contents(script_path, script, -1, error) &&
              g_file_set_contents(data_path, data, -1, error) &&
              g_spawn_sync(folder, (char *[]){program, "--default-settings", "script", NULL}, NULL,
                           G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &complaint, &status, error);
    if (ok && (status != 0 || !g_file_get_contents(picture_path, picture, length, NULL) || *length == 0)) {
        g_set_error(error, FC_ERROR, FC_ERROR_RUN,
                    "gnuplot failed (%.300s); check that it is release 5 or later, with cairo",
                    g_strstrip(g_strdelimit(complaint, "\n", ' ')));
        ok = false;
    }
    (void)g_remove(script_path);
    (void)g_remove(data_path);
    (void)g_remove(picture_path);
    return ok;
}

GBytes *fc_gnuplot_draw(const char *script, const char *data, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("fabricast-XXXXXX", error);
    g_autofree char *picture = NULL;
    gsize length = 0;
    const bool ok = folder && draw(folder, script, data, &picture, &length, error);
    if (folder)
        (void)g_rmdir(folder);
    return ok ? g_bytes_new_take(g_steal_pointer(&picture), length) : NULL;
}

bool fc_gnuplot_write(const char *path, const char *script, const char *data, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) picture = fc_gnuplot_draw(script, data, &cause);
    if (!picture)
        fc_set_error(error, FC_ERROR_RUN, fc_origin(path, 0), "not written: %s%s", cause->message,
                     cause->domain == G_FILE_ERROR ? "; choose another path or free space" : "");
    return picture &&
           fc_file_write_bytes(path, g_bytes_get_data(picture, NULL), g_bytes_get_size(picture), error);
}
