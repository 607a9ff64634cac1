/* IPC memory: lets other ranks map a rank's memory. The memory has no name in any file system, so a crash
 * leaves nothing behind. Between the processes of one machine it is passed as a file descriptor, over an
 * abstract Unix socket. */
#pragma once

#include "exec/runner.h"

typedef struct {
    int32_t rank;       /* as received, the exporter */
    int32_t descriptor; /* or -1; only another process on this machine receives one */
    int64_t bytes;
    uint64_t address;          /* in the exporter's process */
    uint8_t fabric_handle[64]; /* for other machines */
} FcIpcMemory;

/* Opens the socket on which the rank receives descriptors. */
bool fc_ipc_open(FcRunner *runner, GError **error);

/* Called by all ranks together. Exports `memory` to the ranks that `importers` marks, and returns the
 * FcIpcMemory that other ranks exported to this one, or NULL on failure. Freeing the array closes its
 * descriptors. */
GArray *fc_ipc_exchange(FcRunner *runner, FcIpcMemory memory, const bool *importers, GError **error);
