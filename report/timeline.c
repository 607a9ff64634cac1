#include "report/timeline.h"

#include <stdlib.h>

#include "base/file.h"
#include "report/report.h"

/* Takes `event` over. */
static void append(GString *text, json_t *event)
{
    char *line = json_dumps(event, JSON_COMPACT);
    g_string_append_printf(text, "%s\n%s", text->str[text->len - 1] == '[' ? "" : ",", line);
    free(line);
    json_decref(event);
}

static const char *kind_of(const FcOp *op)
{
    static const char *const names[] = {[FC_OP_COMPUTE] = "compute",
                                        [FC_OP_IDLE] = "idle",
                                        [FC_OP_SEND] = "send",
                                        [FC_OP_RECEIVE] = "recv",
                                        [FC_OP_OPAQUE] = "unsized"};
    return op->kind == FC_OP_COLLECTIVE ? fc_collective_names[op->collective] : names[op->kind];
}

/* Perfetto wants the spans of a thread to nest, so operations that start together are listed longest first. */
static gint compare_spans(gconstpointer a, gconstpointer b, gpointer data)
{
    const FcTrack *track = data;
    const int32_t one = *(const int32_t *)a;
    const int32_t other = *(const int32_t *)b;
    const double later = track->starts_s[one] != track->starts_s[other]
                             ? track->starts_s[one] - track->starts_s[other]
                             : track->ends_s[other] - track->ends_s[one];
    return FC_COMPARE(later, 0);
}

/* Both ends are rounded to Perfetto's nanoseconds, so that neighbours do not overlap. */
static double to_us(double time_s)
{
    return (double)(int64_t)(time_s * 1e9) / 1e3;
}

static void add_track(GString *text, const FcWorkload *workload, const FcTrack *track, int32_t process)
{
    g_autofree char *name =
        track->ranks > 1
            ? g_strdup_printf("%s: rank %d and %d like it", workload->name, track->first_rank, track->ranks - 1)
            : g_strdup_printf("%s: rank %d", workload->name, track->first_rank);
    append(text, json_pack("{s:s, s:s, s:i, s:{s:o}}", "ph", "M", "name", "process_name", "pid", process,
                           "args", "name", fc_json_text(name)));
    for (int32_t stream = 0; stream < track->program->stream_count; stream++)
        append(text, json_pack("{s:s, s:s, s:i, s:i, s:{s:s}}", "ph", "M", "name", "thread_name", "pid",
                               process, "tid", stream + 1, "args", "name", "stream"));
    g_autoptr(GArray) order = FC_ARRAY_OF(int32_t);
    for (int32_t i = 0; i < FC_LEN(track->program->ops); i++)
        g_array_append_val(order, i);
    g_array_sort_with_data(order, compare_spans, (gpointer)track);
    for (const int32_t *i = FC_ITEMS(order, int32_t);
         order->len > 0 && i < FC_ITEMS(order, int32_t) + order->len; i++) {
        const FcOp *op = fc_program_op(track->program, *i);
        json_t *event = json_pack("{s:s, s:o, s:s, s:i, s:i, s:f, s:f}", "ph", "X", "name",
                                  fc_json_text(op->name ? op->name : kind_of(op)), "cat", kind_of(op), "pid",
                                  process, "tid", op->stream + 1, "ts", to_us(track->starts_s[*i]), "dur",
                                  to_us(track->ends_s[*i]) - to_us(track->starts_s[*i]));
        if (fc_op_is_call(op))
            json_object_set_new(
                event, "args",
                json_pack("{s:I, s:o}", "bytes", (json_int_t)op->bytes, "group",
                          fc_json_text(fc_workload_process_groups(workload, op->process_groups)->name)));
        append(text, event);
    }
}

bool fc_timeline_write(const char *path, const FcStepAnswer *answer, GError **error)
{
    g_autoptr(GString) text = g_string_new("{\"traceEvents\":[");
    int32_t process = 0;
    for (const FcJobStep *step = answer->steps; step < answer->steps + answer->step_count; step++)
        for (int32_t i = 0; i < FC_LEN(step->time.tracks); i++)
            add_track(text, step->workload, &FC_ITEMS(step->time.tracks, FcTrack)[i], ++process);
    return fc_file_write(path, g_string_append(text, "\n]}\n")->str, error);
}
