/* Tells which of the catalogue's GPUs a topology file describes. */
#pragma once

#include "topologies/formats/nccl_draft.h"

/* Gives one GPU its model, or fails if the file does not show which it is. */
bool fc_draft_identify_gpu(const FcDraft *draft, const FcHostDraft *host, int32_t index, GError **error);
