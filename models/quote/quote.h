/* A user's own prices, from a CSV file as a spreadsheet saves it. docs/parts.md gives the rules. */
#pragma once

#include "models/model.h"

/* Lays the quote over the cost of each of `parts`, which ends with NULL and may repeat a name. A price that it
 * gives is dated "quoted". `usd_rate` is the worth of the quote's currency, or 0 if none was given. */
bool fc_quote_apply(const char *path, double usd_rate, const char *const *parts, FcCost *const *costs,
                    FcWarnings *warnings, GError **error);
