#include "report/gnuplot.h"

#include "report/painter.h"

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

static const FcPainter gnuplot = {{"gnuplot", "--default-settings", "script"},
                                  "install it (Debian: gnuplot-nox), or use --csv"};

GBytes *fc_gnuplot_draw(const char *script, const char *data, GError **error)
{
    return fc_painter_draw(&gnuplot, script, data, error);
}

bool fc_gnuplot_write(const char *path, const char *script, const char *data, GError **error)
{
    return fc_painter_write(&gnuplot, path, script, data, error);
}
