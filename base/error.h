/* Errors and warnings. Both travel up to cli/, which alone prints them. */
#pragma once

#include "base/core.h"

#define FC_ERROR (fc_error_quark())

/* Each code is also the program's exit status. */
typedef enum {
    FC_ERROR_CHECK = 1,
    FC_ERROR_INPUT = 2,
    FC_ERROR_RUN = 3,
} FcErrorCode;

/* Where a piece of input came from. No `file` means the command line; line 0 means the whole file. */
typedef struct {
    const char *file; /* interned */
    int32_t line;
} FcOrigin;

#define FC_COMMAND_LINE ((FcOrigin){NULL, 0})
/* On the command line as an option of its own, so messages write it with its dashes. */
#define FC_OPTION ((FcOrigin){NULL, -1})

GQuark fc_error_quark(void);

FcOrigin fc_origin(const char *file, int32_t line);

void fc_set_error(GError **error, FcErrorCode code, FcOrigin origin, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Both set an input error and yield false, so that a caller can `return fc_fail(...)`. */
#define fc_fail_at(error, origin, ...) (fc_set_error(error, FC_ERROR_INPUT, origin, __VA_ARGS__), fc_false())
#define fc_fail(error, ...) fc_fail_at(error, FC_COMMAND_LINE, __VA_ARGS__)
/* The same for a run error. */
#define fc_fail_run(error, ...) (fc_set_error(error, FC_ERROR_RUN, FC_COMMAND_LINE, __VA_ARGS__), fc_false())

static inline bool fc_false(void)
{
    return false;
}

/* A list of distinct warning texts, in the order raised. */
typedef GPtrArray FcWarnings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcWarnings, g_ptr_array_unref)

FcWarnings *fc_warnings_new(void);
void fc_warn_at(FcWarnings *warnings, FcOrigin origin, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define fc_warn(warnings, ...) fc_warn_at(warnings, FC_COMMAND_LINE, __VA_ARGS__)
