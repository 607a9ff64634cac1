/* Formats 1 and 2 have other defaults than format 3, and let one option override another that contradicts
 * it. Migration spells those defaults out as options, and removes the options that were overridden. */
#pragma once

#include "topologies/spec.h"

/* Gives a description of format 1 or 2 the options that make it mean the same in format 3. */
bool fc_spec_migrate_to_format_3(FcSpec *spec, FcOrigin origin, GError **error);
