/* Lending memory to other ranks. It has no name in any file system, so nothing can be left behind: between
 * processes of one machine it travels as a descriptor, over an abstract socket. */
#pragma once

#include "exec/runner.h"

typedef struct {
    int32_t rank;
    int32_t descriptor; /* -1 for none; as received, only from another process of this machine */
    int64_t bytes;
    uint64_t address;          /* in the lender's process */
    uint8_t fabric_handle[64]; /* for other machines */
} FcIpcMemory;

bool fc_ipc_open(FcRunner *runner, GError **error);

/* Every rank calls this together, and lends to those that `importers` marks. Returns the loans that came, which
 * close their descriptors when freed; or NULL. */
GArray *fc_ipc_exchange(FcRunner *runner, FcIpcMemory memory, const bool *importers, GError **error);
