/* Counts and prices a cluster's parts as a question's options ask, and finds the parts that lack a figure. */
#pragma once

#include "study/bill_of_materials.h"
#include "study/scenario/options.h"

typedef enum {
    FC_FIGURE_PRICE,
    FC_FIGURE_POWER,
} FcFigure;

/* The fabric's bill at the catalogue's prices, or NULL. */
FcBillOfMaterials *fc_pricing_bill(const FcCluster *cluster, const FcOptions *options, FcWarnings *warnings,
                                   GError **error);
/* Does nothing without --prices. */
bool fc_pricing_apply_quote(FcBillOfMaterials *const *bills, int32_t count, const FcOptions *options,
                            FcWarnings *warnings, GError **error);

/* Whether some price is the catalogue's, and not from a quote. */
bool fc_bill_is_indicative(const FcBillOfMaterials *bill);

/* Adds to `parts`, which are interned names, those of the bill that lack the figure and are not there yet. */
void fc_bill_list_unknown(const FcBillOfMaterials *bill, FcFigure figure, GPtrArray *parts);
/* The names, joined by commas. */
char *fc_join_parts(const GPtrArray *parts);
/* Both of those for one bill. */
char *fc_names_of_unknown(const FcBillOfMaterials *bill, FcFigure figure);
