/* Tells base/output_guard.h which files the options name as inputs. That protects those that a command never
 * opens, as when
 * --keep has their results already. */
#pragma once

#include "study/scenario/options.h"
#include "study/scenario/syntax.h"

bool fc_declare_inputs(const FcSyntax *syntax, const FcOptions *options, GError **error);
/* The same for the files that NCCL's variables tell it to read. */
bool fc_declare_variable_inputs(const FcSettings *variables, GError **error);
