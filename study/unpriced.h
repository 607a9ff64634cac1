/* Which bills can be ranked by cost, though some of their parts have no price. */
#pragma once

#include "study/bill_of_materials.h"

/* How many of the part the bill has, unless it has a price. `part` is interned. */
int64_t fc_unpriced_count(const FcBillOfMaterials *bill, const char *part);
/* Whether `bill` has more of some unpriced part of `other`. */
bool fc_bill_has_more_unpriced(const FcBillOfMaterials *bill, const FcBillOfMaterials *other);

/* The unpriced parts that some bills have in common, each in the least number that any has. Whatever they cost,
 * they add the same to all, so a bill that has no others can be ranked without their price. */
typedef GHashTable FcCommonParts;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcCommonParts, g_hash_table_unref)

FcCommonParts *fc_common_parts_of(const FcBillOfMaterials *const *bills, int32_t count);
/* The same, but where all the bills lack a price for their nodes' cables, some for copper and some for modules:
 * of the most bills that lack the same. Those can still be ranked among themselves. */
FcCommonParts *fc_common_parts_of_kin(const FcBillOfMaterials *const *bills, int32_t count);
/* Whether each of the bill's unpriced parts is one of them, in any number or in no more than theirs. */
bool fc_common_parts_name(FcCommonParts *common, const FcBillOfMaterials *bill);
bool fc_common_parts_cover(FcCommonParts *common, const FcBillOfMaterials *bill);
