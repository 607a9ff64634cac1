/* Pictures of a node and of a fabric, in Graphviz's language. Parts that repeat are drawn once. */
#pragma once

#include "topologies/cluster.h"

char *fc_draw_node(const FcCluster *cluster, int32_t number);
char *fc_draw_fabric(const FcCluster *cluster);

/* For those two. A picture starts with a title, and ends with "}". */
GString *fc_drawing_new(const char *title);
/* A line break in a label stays one; all else stays text. `is_troubled` draws it in red. */
void fc_drawing_add_box(GString *picture, int32_t box, const char *label, const char *colour, bool is_stack,
                        bool is_troubled);
void fc_drawing_add_line(GString *picture, int32_t upper, int32_t lower, const char *label, bool is_troubled);

/* Writes the picture as it is to a .dot or .gv file, and through `dot` to an .svg, .png or .pdf one. */
bool fc_drawing_check_path(const char *path, GError **error);
bool fc_drawing_write(const char *path, const char *picture, GError **error);
