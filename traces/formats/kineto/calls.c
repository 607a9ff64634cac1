/* What each NCCL kernel did. Its name does not say: all-to-all runs as SendRecv, and RCCL has one for all. */
#include "traces/formats/kineto/profile.h"

const FcCallInfo *fc_kineto_enclosing(const GArray *notes, const FcHostSpan *span)
{
    const FcCallInfo *found = NULL;
    for (int32_t low = 0, high = FC_LEN(notes); low < high;) {
        const int32_t middle = low + (high - low) / 2;
        const FcCallInfo *note = &FC_ITEMS(notes, FcCallInfo)[middle];
        if (note->span.thread < span->thread ||
            (note->span.thread == span->thread && note->span.start_ns <= span->start_ns)) {
            found = note;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found && found->span.thread == span->thread && span->start_ns < found->span.end_ns ? found : NULL;
}

/* The first with a size, of the kernel's own arguments and of the host's events around its launch. */
static const FcCallInfo *note_of(const FcRankProfile *profile, const FcActivity *kernel)
{
    const FcHostSpan *launch =
        kernel->launch == FC_UNKNOWN ? NULL : &fc_host_call(profile, kernel->launch)->span;
    const FcCallInfo *notes[] = {
        kernel->note == FC_UNKNOWN ? NULL : &FC_ITEMS(profile->notes, FcCallInfo)[kernel->note],
        launch ? fc_kineto_enclosing(profile->parameters, launch) : NULL,
        launch ? fc_kineto_enclosing(profile->annotations, launch) : NULL,
    };
    for (int32_t i = 0; i < FC_COUNT(notes); i++)
        if (notes[i] && notes[i]->bytes != FC_UNKNOWN)
            return notes[i];
    return NULL;
}

static bool find_kind(const char *name, FcTracedCall *call)
{
    static const struct {
        const char *prefix;
        FcOpKind kind;
        FcCollective collective;
    } kinds[] = {
        {"allreduce", FC_OP_COLLECTIVE, FC_ALLREDUCE}, {"barrier", FC_OP_COLLECTIVE, FC_ALLREDUCE},
        {"allgather", FC_OP_COLLECTIVE, FC_ALLGATHER}, {"reducescatter", FC_OP_COLLECTIVE, FC_REDUCESCATTER},
        {"reduce", FC_OP_COLLECTIVE, FC_REDUCE},       {"broadcast", FC_OP_COLLECTIVE, FC_BROADCAST},
        {"alltoall", FC_OP_COLLECTIVE, FC_ALLTOALL},   {"send", FC_OP_SEND, FC_SENDRECV},
        {"recv", FC_OP_RECEIVE, FC_SENDRECV},
    };
    char plain[32] = {0};
    for (size_t length = 0; *name && length < sizeof plain - 1; name++)
        if (*name != '_')
            plain[length++] = g_ascii_tolower(*name);
    for (int32_t i = 0; i < FC_COUNT(kinds); i++) {
        if (g_str_has_prefix(plain, kinds[i].prefix)) {
            call->kind = kinds[i].kind;
            call->collective = kinds[i].collective;
            return true;
        }
    }
    return false;
}

void fc_kineto_list_calls(FcRankProfile *profile)
{
    /* Several kernels within one annotation must not each take its whole size. */
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < FC_LEN(profile->activities); i++) {
        FcActivity *kernel = fc_activity(profile, i);
        if (kernel->kind != FC_ACTIVITY_NCCL)
            continue;
        FcTracedCall call = {.activity = i, .note = note_of(profile, kernel)};
        if (!call.note || !g_hash_table_add(used, (gpointer)call.note))
            call.lack = FC_LACKS_SIZE;
        else if (!find_kind(call.note->name, &call))
            call.lack = FC_LACKS_MODEL;
        else
            call.bytes = call.note->bytes;
        kernel->call = FC_LEN(g_array_append_val(profile->calls, call)) - 1;
    }
}
