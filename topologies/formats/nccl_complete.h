/* Fills in what a topology file leaves out, as NCCL would from the machine, and says what was assumed. */
#pragma once

#include "topologies/formats/nccl_draft.h"

/* Gives every device its model, links and rate. */
bool fc_draft_complete(FcDraft *draft, GError **error);
