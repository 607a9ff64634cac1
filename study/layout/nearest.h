/* Finds the layout that is nearest to one that cannot be built. */
#pragma once

#include "study/layout/space.h"

/* Fails with `refusal`, which is why the space's given layout cannot be built, followed by the options of the
 * nearest one that can. */
bool fc_layout_refuse(FcLayoutSpace *space, const GError *refusal, GError **error);
