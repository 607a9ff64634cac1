/* Finds data races in an imported schedule. */
#pragma once

#include "base/error.h"
#include "schedules/patterns/listed.h"

/* Proves that no two steps touch the same block, one of them writing, unless one follows from the other. The
 * listing must be free of deadlock. */
bool fc_listing_check_races(const FcListing *listing, GError **error);
