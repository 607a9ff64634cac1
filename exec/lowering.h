/* Writes a rank's script from a schedule's steps. */
#pragma once

#include "exec/fifo_layout.h"

enum {
    FC_UNCOUNTED_PEER =
        FC_SWITCH - 1 /* in place of an end's peer: an emulated switch sends, and not the rank */
};

typedef enum {
    FC_PART_THREAD_BLOCKS,
    FC_PART_TASKS,
    FC_PART_WAITS,
    FC_PART_STEPS,
    FC_PART_MOVES,
    FC_PART_REFS,
    FC_PART_MESSAGE_SIZES,
    FC_PART_ENDS,
    FC_PROGRAM_PART_COUNT,
} FcProgramPart;

typedef struct {
    GArray *parts[FC_PROGRAM_PART_COUNT];
    GArray *end_segments; /* by end: an FcFifoSegment whose tail is the counter that the end raises */
    int64_t buffer_bytes[FC_BUFFER_COUNT]; /* as far as the script reaches into each */
    double *footprint_bytes;               /* by peer, after the switch's */
    bool is_emulated;
    FcDeviceProgram program; /* without its arrays and buffers */
} FcLoweredProgram;

FcLoweredProgram *fc_lower_schedule(const FcCase *test_case, FcFifoLayout *fifo_layout, GError **error);
void fc_lowered_program_free(FcLoweredProgram *lowered);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcLoweredProgram, fc_lowered_program_free)

/* The script with its arrays at these addresses, which hold copies of `parts`. */
FcDeviceProgram fc_lowered_program_at(const FcLoweredProgram *lowered,
                                      char *const parts[FC_PROGRAM_PART_COUNT]);

static inline int64_t fc_program_part_bytes(const FcLoweredProgram *lowered, int32_t part)
{
    return (int64_t)lowered->parts[part]->len * g_array_get_element_size(lowered->parts[part]);
}
