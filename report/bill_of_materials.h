/* A bill of materials as JSON and as a table. */
#pragma once

#include "report/table.h"
#include "study/pricing.h"

json_t *fc_bill_json(const FcBillOfMaterials *bill);
/* Only its list of items. */
json_t *fc_items_json(const FcBillOfMaterials *bill);

FcTable *fc_item_table_new(void);
/* `unknown` stands in the place of a figure that is not known. */
void fc_item_table_add(FcTable *table, const FcBillOfMaterials *bill, const char *unknown);
