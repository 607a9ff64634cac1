/* `sim --acceptance`, and `validate` against it. */
#pragma once

#include "study/scenario/parser.h"

bool fc_acceptance_write(FcInvocation *invocation, GError **error);
bool fc_acceptance_check(FcInvocation *invocation, GError **error);
