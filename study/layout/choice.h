/* Decides the layout of a step from a user's options, and which of its GPUs it uses. */
#pragma once

#include "study/layout/trial.h"

/* The options that choose how the layout is found. Ends with a null name. */
extern const FcSpecOption fc_layout_choice_options[];

/* Adds the step of --model as an original. A layout that cannot be built is refused with the nearest that can.
 */
bool fc_tenants_add_model(FcTenants *tenants, const FcSettings *options, FcAllocation allocation,
                          const FcLayoutTrials *trials, FcWarnings *warnings, GError **error);
