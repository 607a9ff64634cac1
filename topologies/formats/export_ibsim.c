#include <math.h>

#include "base/units.h"
#include "topologies/cabling.h"
#include "topologies/formats/export.h"
#include "topologies/inventory/ib_graph.h"

/* One end of a cable. */
typedef struct {
    FcCableEnd own;
    FcCableEnd far;
    double rate_bytes_per_s;
} Side;

static gint by_end(gconstpointer one, gconstpointer other)
{
    const FcCableEnd *a = one;
    const FcCableEnd *b = other;
    return a->tier != b->tier     ? (int)a->tier - (int)b->tier
           : a->owner != b->owner ? a->owner - b->owner
                                  : a->port - b->port;
}

static char *name_of(const FcCluster *cluster, FcCableEnd end)
{
    g_autofree char *owner = g_strdelimit(fc_cluster_owner_name(cluster, end.tier, end.owner), "\" #", '-');
    return end.tier == FC_TIER_NODES ? g_strdup_printf("%s mlx5_%d", owner, end.port) : g_steal_pointer(&owner);
}

/* InfiniBand counts ports from 1, and each adapter has one. */
static int32_t port_of(const FcCluster *cluster, FcCableEnd end)
{
    return end.tier == FC_TIER_NODES ? 1 : end.port - cluster->fabric->first_port + 1;
}

static bool add_port(GString *text, const FcCluster *cluster, const Side *side, GError **error)
{
    static const int32_t widths[] = {4, 2, 1, 8, 12};
    static const char *const speeds[] = {"SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"};
    g_autofree char *far = name_of(cluster, side->far);
    for (int32_t i = 0; i < FC_COUNT(widths) * FC_COUNT(speeds); i++) {
        const int32_t width = widths[i / FC_COUNT(speeds)];
        const char *speed = speeds[i % FC_COUNT(speeds)];
        if (fabs(width * fc_ib_lane_gbps(speed) * FC_GBPS / side->rate_bytes_per_s - 1) < 1e-3) {
            g_string_append_printf(text, "[%d]\t\"%s\"[%d]\t# \"\" lid 0 %dx%s\n", port_of(cluster, side->own),
                                   far, port_of(cluster, side->far), width, speed);
            return true;
        }
    }
    return fc_fail(error, "%g Gb/s is no InfiniBand rate; give one with --nic-gbps",
                   side->rate_bytes_per_s / FC_GBPS);
}

char *fc_export_ibsim(const FcCluster *cluster, GError **error)
{
    g_autoptr(GArray) cables = fc_cluster_cables(cluster);
    g_autoptr(GArray) list = FC_ARRAY_OF(Side);
    for (const FcCable *cable = FC_ITEMS(cables, FcCable); cable < FC_ITEMS(cables, FcCable) + cables->len;
         cable++)
        g_array_append_vals(list,
                            (Side[]){{cable->lower, cable->upper, cable->rate_bytes_per_s},
                                     {cable->upper, cable->lower, cable->rate_bytes_per_s}},
                            2);
    g_array_sort(list, by_end);
    const Side *sides = FC_ITEMS(list, Side);
    g_autoptr(GString) text = g_string_new(NULL);
    bool ok = list->len > 0 || fc_fail(error, "this cluster has no network to write; give it more nodes");
    for (int32_t first = 0, end = 1; ok && first < FC_LEN(list); first = end++) {
        const FcCableEnd own = sides[first].own;
        while (end < FC_LEN(list) && own.tier != FC_TIER_NODES && sides[end].own.tier == own.tier &&
               sides[end].own.owner == own.owner)
            end++;
        g_autofree char *name = name_of(cluster, own);
        const int32_t ports = own.tier == FC_TIER_NODES
                                  ? 1
                                  : MAX(port_of(cluster, sides[end - 1].own), cluster->fabric->design.radix);
        ok = ports < UINT8_MAX ||
             fc_fail(error, "%s has %d ports, past InfiniBand's limit of 254; give a smaller --radix", name,
                     ports);
        g_string_append_printf(text, "%s%s\t%d \"%s\"\n", first ? "\n" : "",
                               own.tier == FC_TIER_NODES ? "Hca" : "Switch", ports, name);
        for (int32_t i = first; ok && i < end; i++)
            ok = add_port(text, cluster, &sides[i], error);
    }
    return ok ? g_string_free(g_steal_pointer(&text), FALSE) : NULL;
}
