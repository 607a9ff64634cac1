/* Zeroed arrays with an entry for each of a cluster's links. A process group touches few entries, and clearing
 * a whole array would take longer than tracing the group, so the context keeps the arrays for their next user.
 */
#pragma once

#include "base/core.h"

/* It may be freed with g_free, or handed back once every entry is 0 again. */
int32_t *fc_link_array_take(int32_t link_count);
void fc_link_array_hand_back(int32_t *array, int32_t link_count);
