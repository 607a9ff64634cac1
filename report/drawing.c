#include "report/drawing.h"

#include "base/file.h"
#include "base/names.h"
#include "report/painter.h"

static const char *const kinds[] = {"dot", "gv", "svg", "png", "pdf", NULL};

static void add_label(GString *picture, const char *label)
{
    g_autofree char *valid = g_utf8_make_valid(label, -1);
    g_string_append(picture, "label=\"");
    for (const char *c = valid; *c; c++) {
        if (*c == '\n' || *c == '"' || *c == '\\')
            g_string_append_printf(picture, "\\%c", *c == '\n' ? 'n' : *c);
        else if (*c == '&')
            g_string_append(picture, "&amp;");
        else
            g_string_append_c(picture, g_ascii_iscntrl(*c) ? ' ' : *c);
    }
    g_string_append_c(picture, '"');
}

GString *fc_drawing_new(const char *title)
{
    GString *picture = g_string_new(
        "graph cluster {\n  graph [fontname=\"sans-serif\", labelloc=t, nodesep=0.35, ranksep=0.7, pad=0.2, ");
    add_label(picture, title);
    return g_string_append(picture, "]\n  node [fontname=\"sans-serif\", fontsize=11, margin=\"0.15,0.12\", "
                                    "shape=box, style=filled]\n  edge "
                                    "[fontname=\"sans-serif\", fontsize=10, color=\"#666666\"]\n");
}

void fc_drawing_add_box(GString *picture, int32_t box, const char *label, const char *colour, bool is_stack,
                        bool is_troubled)
{
    g_string_append_printf(picture, "  b%d [fillcolor=\"%s\", %s%s", box, colour,
                           is_stack ? "shape=box3d, " : "",
                           is_troubled ? "color=\"#c00000\", penwidth=2, " : "");
    add_label(picture, label);
    g_string_append(picture, "]\n");
}

void fc_drawing_add_line(GString *picture, int32_t upper, int32_t lower, const char *label, bool is_troubled)
{
    g_string_append_printf(picture, "  b%d -- b%d [%s", upper, lower,
                           is_troubled ? "color=\"#c00000\", fontcolor=\"#c00000\", " : "");
    add_label(picture, label);
    g_string_append(picture, "]\n");
}

static int32_t kind_of(const char *path)
{
    return strrchr(path, '.') ? fc_names_find(kinds, strrchr(path, '.') + 1) : FC_NONE;
}

bool fc_drawing_check_path(const char *path, GError **error)
{
    return kind_of(path) >= 0 ||
           fc_fail(error, "--draw \"%s\" names no kind of picture; end it in .svg, .png, .pdf or .dot", path);
}

bool fc_drawing_write(const char *path, const char *picture, GError **error)
{
    if (kind_of(path) < 2)
        return fc_file_write(path, picture, error);
    const FcPainter dot = {{"dot", "-T", kinds[kind_of(path)], "-opicture", "script"},
                           "install Graphviz (Debian: graphviz), or end the name in .dot"};
    return fc_painter_write(&dot, path, picture, "", error);
}
