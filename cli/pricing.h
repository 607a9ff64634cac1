/* The options and results that parts, compare and size share about bills. */
#pragma once

#include "cli/table.h"
#include "planner/bill.h"

typedef enum {
    FC_FIGURE_PRICE,
    FC_FIGURE_POWER,
} FcFigure;

extern const FcOption fc_pricing_options[];

/* The fabric's bill at the catalogue's prices, or NULL. */
FcBill *fc_pricing_bill(const FcCluster *cluster, const FcInvocation *invocation, GError **error);
bool fc_pricing_apply_quote(FcBill *const *bills, int32_t count, const FcInvocation *invocation,
                            GError **error);

/* Both return the parts that lack the figure, joined by commas. */
char *fc_names_of_unknown(const FcBill *bill, FcFigure figure);
char *fc_warn_of_unknown(const FcBill *bill, FcFigure figure, FcWarnings *warnings);

json_t *fc_bill_json(const FcBill *bill);

FcTable *fc_item_table_new(void);
/* `unknown` stands for a figure that is. */
void fc_item_table_add(FcTable *table, const FcBill *bill, const char *unknown);
