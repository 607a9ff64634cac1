/* Reads an MSCCL file, and checks all that can be told without following its steps. */
#include "base/units.h"
#include "schedules/msccl/file.h"
#include "topologies/node.h"

enum {
    MAX_CHUNKS = 1 << 24,
    MAX_BLOCKS = 1024,
};

/* The first `needed` attributes must be there. */
static bool check_element(const FcXml *element, const char *const *attributes, int32_t needed,
                          const char *child, GError **error)
{
    if (!fc_xml_check(element, attributes, FC_NAMES(child), error))
        return false;
    const char *missing = fc_settings_missing(element->attributes, attributes, needed);
    return !missing || fc_fail_at(error, element->origin, "<%s> has no %s; add it", element->name, missing);
}

static bool read_head(const FcXml *root, FcMscclHead *head, GError **error)
{
    static const char *const names[] = {"coll",      "proto",    "ngpus",      "nchunksperloop",
                                        "nchannels", "inplace",  "outofplace", "name",
                                        "minbytes",  "maxbytes", "nthreads",   NULL};
    const FcSettings *attributes = root->attributes;
    int32_t collective = FC_REDUCESCATTER;
    int32_t protocol = 0;
    *head = (FcMscclHead){root->origin, .max_bytes = 128 * FC_MIB};
    if (!check_element(root, names, 6, "gpu", error) ||
        (g_ascii_strcasecmp(fc_settings_text(attributes, "coll", ""), fc_collective_names[FC_REDUCESCATTER]) !=
             0 &&
         !fc_settings_choice(attributes, "coll", fc_msccl_collective_names, &collective, error)) ||
        !fc_settings_choice(attributes, "proto", fc_protocol_names, &protocol, error) ||
        !fc_settings_integer(attributes, "ngpus", 1, FC_MAX_GPUS, &head->ranks, error) ||
        !fc_settings_integer(attributes, "nchunksperloop", 1, MAX_CHUNKS, &head->chunks, error) ||
        !fc_settings_integer(attributes, "nchannels", 1, MAX_BLOCKS, &head->channels, error) ||
        !fc_settings_flag(attributes, "inplace", &head->is_in_place, error) ||
        !fc_settings_flag(attributes, "outofplace", &head->is_out_of_place, error) ||
        !fc_settings_bytes(attributes, "minbytes", 0, INT64_C(1) << 62, &head->min_bytes, error) ||
        !fc_settings_bytes(attributes, "maxbytes", 0, INT64_C(1) << 62, &head->max_bytes, error))
        return false;
    head->collective = (FcCollective)collective;
    head->protocol = (FcProtocol)protocol;
    head->is_out_of_place |= !head->is_in_place;
    if (FC_LEN(root->children) != head->ranks)
        return fc_fail_at(error, root->origin, "ngpus is %d, and there are %d <gpu>; give the whole file",
                          head->ranks, FC_LEN(root->children));
    return head->chunks % fc_collective_blocks(head->collective, head->ranks) == 0 ||
           fc_setting_fail(fc_settings_find(attributes, "nchunksperloop"), error,
                           "cannot be shared among %d GPUs; make it a multiple", head->ranks);
}

static bool read_place(const FcSettings *attributes, const char *buffer, const char *offset,
                       const int32_t *chunks, int32_t count, FcMscclPlace *place, GError **error)
{
    if (!fc_settings_choice(attributes, buffer, fc_msccl_buffer_names, &place->buffer, error) ||
        !fc_settings_integer(attributes, offset, -1, MAX_CHUNKS, &place->offset, error))
        return false;
    return count == 0 || (place->offset >= 0 && place->offset + count <= chunks[place->buffer]) ||
           fc_setting_fail(fc_settings_find(attributes, offset), error,
                           "with cnt=%d lies outside buffer %s, which has %d chunks; correct it", count,
                           fc_msccl_buffer_names[place->buffer], chunks[place->buffer]);
}

/* `chunks` is by buffer. */
static bool read_step(const FcXml *element, const int32_t *chunks, FcMscclBlock *block, GError **error)
{
    static const char *const names[] = {"s",   "type",  "srcbuf", "srcoff", "dstbuf", "dstoff",
                                        "cnt", "depid", "deps",   "hasdep", NULL};
    const FcSettings *attributes = element->attributes;
    FcMscclStep step = {.line = element->origin.line};
    int32_t index = 0;
    if (!check_element(element, names, FC_COUNT(names) - 1, NULL, error) ||
        !fc_settings_integer(attributes, "s", 0, INT32_MAX, &index, error) ||
        !fc_settings_choice(attributes, "type", fc_msccl_type_names, &step.type, error) ||
        !fc_settings_integer(attributes, "cnt", step.type != FC_MSCCL_NOTHING, MAX_CHUNKS, &step.count,
                             error) ||
        !fc_settings_integer(attributes, "depid", -1, MAX_BLOCKS, &step.after_block, error) ||
        !fc_settings_integer(attributes, "deps", step.after_block == FC_NONE ? -1 : 0, INT32_MAX,
                             &step.after_step, error) ||
        !fc_settings_flag(attributes, "hasdep", &step.is_awaited, error))
        return false;
    const FcMscclEffects *effects = &fc_msccl_effects[step.type];
    if (!read_place(attributes, "srcbuf", "srcoff", chunks, effects->reads_source ? step.count : 0,
                    &step.source, error) ||
        !read_place(attributes, "dstbuf", "dstoff", chunks, effects->writes_target ? step.count : 0,
                    &step.target, error))
        return false;
    if (index != FC_LEN(block->steps))
        return fc_fail_at(error, element->origin,
                          "this is step %d of its <tb>, and says s=%d; number the steps in order from 0",
                          FC_LEN(block->steps), index);
    if ((effects->sends && block->send == FC_NONE) || (effects->receives && block->receive == FC_NONE))
        return fc_fail_at(error, element->origin,
                          "a step of type %s needs a peer that its <tb> lacks; set send and recv there",
                          fc_msccl_type_names[step.type]);
    g_array_append_val(block->steps, step);
    return true;
}

static bool read_block(const FcXml *element, const FcMscclHead *head, int32_t rank, FcMscclGpu *gpu,
                       GError **error)
{
    const FcSettings *attributes = element->attributes;
    FcMscclBlock read = {.line = element->origin.line};
    int32_t id = 0;
    if (!check_element(element, FC_NAMES("id", "send", "recv", "chan"), 4, "step", error) ||
        !fc_settings_integer(attributes, "id", 0, MAX_BLOCKS - 1, &id, error) ||
        !fc_settings_integer(attributes, "send", -1, head->ranks - 1, &read.send, error) ||
        !fc_settings_integer(attributes, "recv", -1, head->ranks - 1, &read.receive, error) ||
        !fc_settings_integer(attributes, "chan", 0, head->channels - 1, &read.channel, error))
        return false;
    if (id != FC_LEN(gpu->blocks))
        return fc_fail_at(error, element->origin,
                          "this is <tb> %d of its GPU, and says id=%d; number them in order from 0",
                          FC_LEN(gpu->blocks), id);
    if (read.send == rank || read.receive == rank)
        return fc_fail_at(error, element->origin, "GPU %d is its own peer; use a cpy step", rank);
    for (int32_t i = 0; i < id; i++) {
        const FcMscclBlock *other = fc_msccl_block(gpu, i);
        if (other->channel == read.channel && ((read.send != FC_NONE && other->send == read.send) ||
                                               (read.receive != FC_NONE && other->receive == read.receive)))
            return fc_fail_at(error, element->origin,
                              "the <tb> on line %d has the same peer and channel; give one another chan",
                              other->line);
    }
    const int32_t chunks[] = {fc_msccl_chunks(head, FC_MSCCL_INPUT), fc_msccl_chunks(head, FC_MSCCL_OUTPUT),
                              gpu->scratch_chunks};
    FcMscclBlock *block = fc_msccl_add_block(gpu, read);
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        if (!read_step(fc_xml_child(element, i), chunks, block, error))
            return false;
    return true;
}

static bool read_gpu(const FcXml *element, FcMsccl *msccl, bool *is_read, GError **error)
{
    static const char *const names[] = {"id", "i_chunks", "o_chunks", "s_chunks", NULL};
    int32_t rank = 0;
    if (!check_element(element, names, 4, "tb", error) ||
        !fc_settings_integer(element->attributes, "id", 0, msccl->head.ranks - 1, &rank, error))
        return false;
    if (is_read[rank])
        return fc_fail_at(error, element->origin, "GPU %d is listed twice; give each its own id", rank);
    is_read[rank] = true;
    for (FcMscclBuffer buffer = FC_MSCCL_INPUT; buffer < FC_MSCCL_BUFFER_COUNT; buffer++) {
        int32_t *chunks = &msccl->gpus[rank].scratch_chunks;
        if (!fc_settings_integer(element->attributes, names[1 + buffer], 0, MAX_CHUNKS, chunks, error))
            return false;
        if (buffer != FC_MSCCL_SCRATCH && *chunks != 0 && *chunks != fc_msccl_chunks(&msccl->head, buffer))
            return fc_setting_fail(fc_settings_find(element->attributes, names[1 + buffer]), error,
                                   "does not fit nchunksperloop; make it %d",
                                   fc_msccl_chunks(&msccl->head, buffer));
    }
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        if (!read_block(fc_xml_child(element, i), &msccl->head, rank, &msccl->gpus[rank], error))
            return false;
    return true;
}

/* MSCCL would hang on a reference to a missing step or peer, so that counts as a wrong schedule and not as a
 * bad file. */
static bool check_references(const FcMsccl *msccl, int32_t rank, const FcMscclBlock *block, GError **error)
{
    const FcMscclGpu *gpu = &msccl->gpus[rank];
    for (int32_t i = 0; i < FC_LEN(block->steps); i++) {
        const FcMscclStep *step = fc_msccl_step(block, i);
        const FcMscclEffects *effects = &fc_msccl_effects[step->type];
        const FcMscclBlock *other = step->after_block >= 0 && step->after_block < FC_LEN(gpu->blocks)
                                        ? fc_msccl_block(gpu, step->after_block)
                                        : NULL;
        const char *flaw = NULL;
        if ((effects->sends && fc_msccl_other_end(msccl, rank, block, true) == FC_NONE) ||
            (effects->receives && fc_msccl_other_end(msccl, rank, block, false) == FC_NONE))
            flaw = "the peer has no <tb> for the other end on this channel; add it, or correct send, recv and "
                   "chan";
        else if (step->after_block != FC_NONE && (!other || step->after_step >= FC_LEN(other->steps)))
            flaw = "this step waits for one that does not exist; correct depid and deps";
        else if (other && !fc_msccl_step(other, step->after_step)->is_awaited)
            flaw = "this step waits for one that never says it is done; give that one hasdep=1";
        if (flaw) {
            fc_set_error(error, FC_ERROR_CHECK, (FcOrigin){msccl->head.origin.file, step->line}, "deadlock: %s",
                         flaw);
            return false;
        }
    }
    return true;
}

FcMsccl *fc_msccl_from_xml(const FcXml *root, GError **error)
{
    FcMscclHead head;
    if (!read_head(root, &head, error))
        return NULL;
    g_autoptr(FcMsccl) msccl = fc_msccl_new(head);
    g_autofree bool *is_read = FC_NEW(bool, head.ranks);
    for (int32_t i = 0; i < head.ranks; i++)
        if (!read_gpu(fc_xml_child(root, i), msccl, is_read, error))
            return NULL;
    for (int32_t rank = 0; rank < head.ranks; rank++)
        for (int32_t i = 0; i < FC_LEN(msccl->gpus[rank].blocks); i++)
            if (!check_references(msccl, rank, fc_msccl_block(&msccl->gpus[rank], i), error))
                return NULL;
    return g_steal_pointer(&msccl);
}
