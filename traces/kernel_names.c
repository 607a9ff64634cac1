#include "traces/kernel_names.h"

static FcKernelBound bound_of(const char *name)
{
    /* cuBLAS, CUTLASS, cuDNN, Tensile, MIOpen and the attention kernels */
    static const char *const products[] = {"gemm",     "matmul", "nvjet",  "cutlass", "xmma",     "cijk_",
                                           "conv2d",   "convol", "_conv_", "fprop",   "dgrad",    "wgrad",
                                           "winograd", "flash",  "fmha",   "attn",    "attention"};
    g_autofree char *lower = g_ascii_strdown(name ? name : "", -1);
    if (g_str_has_prefix(lower, "memcpy") && (strstr(lower, "htod") || strstr(lower, "dtoh")))
        return FC_BOUND_BY_HOST;
    for (int32_t i = 0; i < FC_COUNT(products); i++)
        if (strstr(lower, products[i]))
            return FC_BOUND_BY_ARITHMETIC;
    return FC_BOUND_BY_MEMORY;
}

GHashTable *fc_kernel_bounds_new(void)
{
    return g_hash_table_new(NULL, NULL);
}

FcKernelBound fc_kernel_bound(GHashTable *known, const char *name)
{
    gpointer bound = NULL;
    if (!g_hash_table_lookup_extended(known, name, NULL, &bound))
        g_hash_table_insert(known, (gpointer)name, bound = GINT_TO_POINTER(bound_of(name)));
    return (FcKernelBound)GPOINTER_TO_INT(bound);
}
