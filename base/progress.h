/* How far long work has come. Library code keeps a meter while it works, on any thread, and a client that
 * shows progress reads the meters. Nothing here prints. */
#pragma once

#include "base/error.h"
#include "base/parallel.h"

typedef struct {
    const char *doing; /* "tracing routes" */
    int64_t total;     /* 0 if it is not known */
    _Atomic int64_t done;
    FcContext *context;
    GList link;
} FcMeter;

/* `doing` must outlive the meter. */
FcMeter *fc_meter_new(const char *doing, int64_t total);
void fc_meter_free(FcMeter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcMeter, fc_meter_free)

static inline void fc_meter_add(FcMeter *meter, int64_t done)
{
    atomic_fetch_add_explicit(&meter->done, done, memory_order_relaxed);
}

/* Cheap enough for a hot loop, where one thread has the meter. */
static inline void fc_meter_set(FcMeter *meter, int64_t done)
{
    atomic_store_explicit(&meter->done, done, memory_order_relaxed);
}

/* fc_meter_set for a hot loop, which is to end with this error if its context has been cancelled. */
static inline bool fc_meter_advance(FcMeter *meter, int64_t done, GError **error)
{
    fc_meter_set(meter, done);
    return !atomic_load_explicit(&meter->context->is_cancelled, memory_order_relaxed) ||
           fc_check_not_cancelled(error);
}

/* fc_parallel_for, with a meter of the tasks that have ended. */
void fc_metered_for(const char *doing, int32_t count, int32_t threads, FcTask task, void *context);

/* Writes the readings, the oldest meter's first, as far as there is room: "timing designs: 3 of 12; tracing
 * routes: 40%". Of meters that do the same, only the oldest is read. It takes no lock but its own. */
void fc_meters_read(FcContext *context, char *text, size_t room);
