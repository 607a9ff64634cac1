/* Writes a rank's script from a schedule's steps. */
#pragma once

#include "exec/plumbing.h"

enum {
    FC_UNBOOKED = FC_SWITCH - 1 /* in place of an end's peer: an emulated switch sends, and not the rank */
};

typedef enum {
    FC_CREWS,
    FC_TASKS,
    FC_WAITS,
    FC_STEPS,
    FC_MOVES,
    FC_REFS,
    FC_PARCELS,
    FC_ENDS,
    FC_SCRIPT_PART_COUNT,
} FcScriptPart;

typedef struct {
    GArray *parts[FC_SCRIPT_PART_COUNT];
    GArray *end_legs;                      /* by end: an FcLeg whose tail is the counter that the end raises */
    int64_t buffer_bytes[FC_BUFFER_COUNT]; /* as far as the script reaches into each */
    double *footprint_bytes;               /* by peer, after the switch's */
    bool is_emulated;
    FcScript script; /* without its arrays and buffers */
} FcScriptText;

FcScriptText *fc_script_write(const FcCase *item, FcPlumbing *plumbing, GError **error);
void fc_script_text_free(FcScriptText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcScriptText, fc_script_text_free)

/* The script with its arrays at these addresses, which hold copies of `parts`. */
FcScript fc_script_at(const FcScriptText *text, char *const parts[FC_SCRIPT_PART_COUNT]);

static inline int64_t fc_script_part_bytes(const FcScriptText *text, int32_t part)
{
    return (int64_t)text->parts[part]->len * g_array_get_element_size(text->parts[part]);
}
