/* The options and results that parts, compare and size share about bills. */
#pragma once

#include "cli/table.h"
#include "study/bill_of_materials.h"

typedef enum {
    FC_FIGURE_PRICE,
    FC_FIGURE_POWER,
} FcFigure;

extern const FcOption fc_pricing_options[];

/* The fabric's bill at the catalogue's prices, or NULL. */
FcBillOfMaterials *fc_pricing_bill(const FcCluster *cluster, const FcInvocation *invocation, GError **error);
bool fc_pricing_apply_quote(FcBillOfMaterials *const *bills, int32_t count, const FcInvocation *invocation,
                            GError **error);

/* Both return the parts that lack the figure, joined by commas. */
char *fc_names_of_unknown(const FcBillOfMaterials *bill, FcFigure figure);
char *fc_warn_of_unknown(const FcBillOfMaterials *bill, FcFigure figure, FcWarnings *warnings);

json_t *fc_bill_json(const FcBillOfMaterials *bill);

FcTable *fc_item_table_new(void);
/* `unknown` stands for a figure that is. */
void fc_item_table_add(FcTable *table, const FcBillOfMaterials *bill, const char *unknown);
