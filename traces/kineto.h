/* PyTorch profiler (Kineto) traces. The stages are in kineto/. */
#pragma once

#include "traces/reader.h"

extern const FcTraceFormat fc_format_kineto;
