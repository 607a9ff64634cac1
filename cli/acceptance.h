/* `sim --acceptance`, and `validate` against it. */
#pragma once

#include "cli/command.h"

bool fc_acceptance_write(FcInvocation *invocation, GError **error);
bool fc_acceptance_check(FcInvocation *invocation, GError **error);
