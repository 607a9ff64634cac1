#include "study/unpriced.h"

int64_t fc_unpriced_count(const FcBillOfMaterials *bill, const char *part)
{
    int64_t count = 0;
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcItem *item = &FC_ITEMS(bill->items, FcItem)[i];
        count += item->part == part && item->each.low_usd < 0 ? item->count : 0;
    }
    return count;
}

bool fc_bill_has_more_unpriced(const FcBillOfMaterials *bill, const FcBillOfMaterials *other)
{
    bool has_more = false;
    for (int32_t i = 0; i < FC_LEN(other->items); i++) {
        const FcItem *item = &FC_ITEMS(other->items, FcItem)[i];
        has_more |= item->each.low_usd < 0 &&
                    fc_unpriced_count(bill, item->part) > fc_unpriced_count(other, item->part);
    }
    return has_more;
}

FcCommonParts *fc_common_parts_of(const FcBillOfMaterials *const *bills, int32_t count)
{
    FcCommonParts *common = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; count > 0 && i < FC_LEN(bills[0]->items); i++) {
        const char *part = FC_ITEMS(bills[0]->items, FcItem)[i].part;
        int64_t min = INT64_MAX;
        for (int32_t bill = 0; bill < count; bill++)
            min = MIN(min, fc_unpriced_count(bills[bill], part));
        g_hash_table_insert(common, (gpointer)part, GSIZE_TO_POINTER((gsize)min));
    }
    return common;
}

static bool has_no_others(FcCommonParts *common, const FcBillOfMaterials *bill, bool is_counted)
{
    bool has_none = true;
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const char *part = FC_ITEMS(bill->items, FcItem)[i].part;
        const int64_t own = fc_unpriced_count(bill, part);
        has_none &=
            (is_counted ? own : MIN(own, 1)) <= (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(common, part));
    }
    return has_none;
}

bool fc_common_parts_name(FcCommonParts *common, const FcBillOfMaterials *bill)
{
    return has_no_others(common, bill, false);
}

bool fc_common_parts_cover(FcCommonParts *common, const FcBillOfMaterials *bill)
{
    return has_no_others(common, bill, true);
}

static bool lacks_only_node_cables(FcCommonParts *common, const FcBillOfMaterials *bill)
{
    for (const FcItem *item = FC_ITEMS(bill->items, FcItem);
         item < FC_ITEMS(bill->items, FcItem) + bill->items->len; item++)
        if (item->each.low_usd < 0 && !g_hash_table_lookup(common, item->part) &&
            item->kind != FC_ITEM_NODE_MODULE && item->kind != FC_ITEM_COPPER)
            return false;
    return true;
}

FcCommonParts *fc_common_parts_of_kin(const FcBillOfMaterials *const *bills, int32_t count)
{
    g_autoptr(FcCommonParts) common = fc_common_parts_of(bills, count);
    for (int32_t i = 0; i < count; i++)
        if (fc_common_parts_name(common, bills[i]))
            return g_steal_pointer(&common);
    g_autofree bool *is_counted = FC_NEW(bool, count);
    const FcBillOfMaterials *sample = NULL;
    int32_t max = 0;
    for (int32_t i = 0; i < count; i++) {
        if (is_counted[i] || !lacks_only_node_cables(common, bills[i]))
            continue;
        g_autoptr(FcCommonParts) own = fc_common_parts_of(&bills[i], 1);
        int32_t kin = 0;
        for (int32_t j = i; j < count; j++) {
            g_autoptr(FcCommonParts) theirs =
                fc_common_parts_name(own, bills[j]) ? fc_common_parts_of(&bills[j], 1) : NULL;
            const bool is_kin = theirs && fc_common_parts_name(theirs, bills[i]);
            is_counted[j] |= is_kin;
            kin += is_kin;
        }
        sample = kin > max ? bills[i] : sample;
        max = MAX(max, kin);
    }
    return sample ? fc_common_parts_of(&sample, 1) : g_steal_pointer(&common);
}
