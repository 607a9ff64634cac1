#include "models/overlap.h"

#include "models/field_table.h"

#define PART FcOverlapModel
const FcField fc_overlap_fields[] = {
    {REAL("sms_per_block", sms_per_block, 0, 1, 1)},
    {REAL("memory_passes", memory_passes, 0, 100, 1)},
    {REAL("copy_engine_passes", copy_engine_passes, 0, 100, 1)},
    {REAL("max_share", max_share, 0, 0.99, 1)},
    {INTEGER("max_send_blocks", max_send_blocks, 1, 9999)},
    {INTEGER("recorded_blocks", recorded_blocks, 0, 9999)},
    {0},
};

static double stretch_of(const FcOverlapModel *overlap, double taken, double whole)
{
    return taken > 0 && whole > 0 ? 1 / (1 - MIN(taken / whole, overlap->max_share)) : 1;
}

FcStretch fc_overlap_stretch(const FcOverlapModel *overlap, int32_t sm_count, double memory_bytes_per_s,
                             const FcCallLoad *load)
{
    const double send_blocks = MAX(load->blocks[FC_BLOCKS_SEND], load->blocks[FC_BLOCKS_RECEIVE]);
    const double blocks = load->blocks[FC_BLOCKS_COLLECTIVE] + MIN(send_blocks, overlap->max_send_blocks);
    return (FcStretch){stretch_of(overlap, blocks * overlap->sms_per_block, sm_count),
                       stretch_of(overlap, load->memory_bytes_per_s, memory_bytes_per_s)};
}
