/* Profiles: parameters as text, named "kind.part.key", such as "gpu.h100.copy_gbs". The catalogue is
 * written in the same format; model.h gives the text its meaning. */
#pragma once

#include "base/settings.h"

/* Adds a profile's parameters to `parameters`, replacing any of the same name. */
bool fc_profile_parse(const char *text, const char *file, FcSettings *parameters, GError **error);

/* The same from a file, or from the built-in profile of that name. It is read once in a context. */
bool fc_profile_load(const char *path_or_name, FcSettings *parameters, GError **error);
