#include "exec/peer_info.h"

const char *const fc_run_device_names[] = {"host", "cuda", "nccl", NULL};
const char *const fc_transport_names[] = {"shm", "tcp", "verbs", "nccl", NULL};

bool fc_peers_share_gpus(const FcPeerInfo *peers, int32_t count)
{
    g_autoptr(GHashTable) gpus = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (int32_t rank = 0; rank < count; rank++)
        if (!g_hash_table_add(gpus, (gpointer)&peers[rank].gpu))
            return true;
    return false;
}
