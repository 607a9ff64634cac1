#include "schedules/msccl/file.h"

#include "topologies/node.h"

const FcMscclEffects fc_msccl_effects[FC_MSCCL_TYPE_COUNT] = {
    [FC_MSCCL_SEND] = {.reads_source = true, .sends = true},
    [FC_MSCCL_RECEIVE] = {.receives = true, .writes_target = true},
    [FC_MSCCL_RECEIVE_COPY_SEND] = {.receives = true, .writes_target = true, .sends = true},
    [FC_MSCCL_RECEIVE_REDUCE_SEND] = {.receives = true, .reads_source = true, .sends = true},
    [FC_MSCCL_RECEIVE_REDUCE_COPY] = {.receives = true, .reads_source = true, .writes_target = true},
    [FC_MSCCL_RECEIVE_REDUCE_COPY_SEND] = {.receives = true,
                                           .reads_source = true,
                                           .writes_target = true,
                                           .sends = true},
    [FC_MSCCL_COPY] = {.reads_source = true, .writes_target = true},
    [FC_MSCCL_REDUCE] = {.reads_source = true, .reads_target = true, .writes_target = true},
};

const char *const fc_msccl_type_names[] = {"s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re", "nop", NULL};
const char *const fc_msccl_buffer_names[] = {"i", "o", "s", NULL};
const char *const fc_msccl_collective_names[] = {
    "allreduce", "allgather", "reduce_scatter", "broadcast", "reduce", "alltoall", NULL};

FcMsccl *fc_msccl_new(FcMscclHead head)
{
    FcMsccl *msccl = g_new(FcMsccl, 1);
    *msccl = (FcMsccl){head, FC_NEW(FcMscclGpu, head.ranks)};
    for (int32_t rank = 0; rank < head.ranks; rank++)
        msccl->gpus[rank].blocks = FC_ARRAY_OF(FcMscclBlock);
    return msccl;
}

void fc_msccl_free(FcMsccl *msccl)
{
    if (!msccl)
        return;
    for (const FcMscclGpu *gpu = msccl->gpus; gpu < msccl->gpus + msccl->head.ranks; gpu++) {
        for (int32_t i = 0; i < FC_LEN(gpu->blocks); i++)
            g_array_unref(fc_msccl_block(gpu, i)->steps);
        g_array_unref(gpu->blocks);
    }
    g_free(msccl->gpus);
    g_free(msccl);
}

const FcMscclHead *fc_msccl_head(const FcMsccl *msccl)
{
    return &msccl->head;
}

FcMscclBlock *fc_msccl_add_block(FcMscclGpu *gpu, FcMscclBlock block)
{
    block.steps = FC_ARRAY_OF(FcMscclStep);
    g_array_append_val(gpu->blocks, block);
    return fc_msccl_block(gpu, FC_LEN(gpu->blocks) - 1);
}

int32_t fc_msccl_chunks(const FcMscclHead *head, FcMscclBuffer buffer)
{
    const bool is_one_share = head->collective == (buffer == FC_MSCCL_INPUT ? FC_ALLGATHER : FC_REDUCESCATTER);
    return head->chunks / (is_one_share ? head->ranks : 1);
}

int32_t fc_msccl_other_end(const FcMsccl *msccl, int32_t rank, const FcMscclBlock *block, bool is_sending)
{
    const int32_t peer = is_sending ? block->send : block->receive;
    for (int32_t i = 0; peer != FC_NONE && i < FC_LEN(msccl->gpus[peer].blocks); i++) {
        const FcMscclBlock *other = fc_msccl_block(&msccl->gpus[peer], i);
        if (other->channel == block->channel && (is_sending ? other->receive : other->send) == rank)
            return i;
    }
    return FC_NONE;
}

static void add_step(FcXml *parent, int32_t index, const FcMscclStep *step)
{
    FcXml *element = fc_xml_add(parent, "step");
    fc_xml_set(element, "s", "%d", index);
    fc_xml_set(element, "type", "%s", fc_msccl_type_names[step->type]);
    fc_xml_set(element, "srcbuf", "%s", fc_msccl_buffer_names[step->source.buffer]);
    fc_xml_set(element, "srcoff", "%d", step->source.offset);
    fc_xml_set(element, "dstbuf", "%s", fc_msccl_buffer_names[step->target.buffer]);
    fc_xml_set(element, "dstoff", "%d", step->target.offset);
    fc_xml_set(element, "cnt", "%d", step->count);
    fc_xml_set(element, "depid", "%d", step->after_block);
    fc_xml_set(element, "deps", "%d", step->after_step);
    fc_xml_set(element, "hasdep", "%d", step->is_awaited);
}

static void add_gpu(FcXml *root, const FcMsccl *msccl, int32_t rank)
{
    const FcMscclGpu *gpu = &msccl->gpus[rank];
    FcXml *element = fc_xml_add(root, "gpu");
    fc_xml_set(element, "id", "%d", rank);
    fc_xml_set(element, "i_chunks", "%d", fc_msccl_chunks(&msccl->head, FC_MSCCL_INPUT));
    fc_xml_set(element, "o_chunks", "%d", fc_msccl_chunks(&msccl->head, FC_MSCCL_OUTPUT));
    fc_xml_set(element, "s_chunks", "%d", gpu->scratch_chunks);
    for (int32_t id = 0; id < FC_LEN(gpu->blocks); id++) {
        const FcMscclBlock *block = fc_msccl_block(gpu, id);
        FcXml *child = fc_xml_add(element, "tb");
        fc_xml_set(child, "id", "%d", id);
        fc_xml_set(child, "send", "%d", block->send);
        fc_xml_set(child, "recv", "%d", block->receive);
        fc_xml_set(child, "chan", "%d", block->channel);
        for (int32_t i = 0; i < FC_LEN(block->steps); i++)
            add_step(child, i, fc_msccl_step(block, i));
    }
}

FcXml *fc_msccl_to_xml(const FcMsccl *msccl)
{
    static const char *const protocols[] = {
        [FC_PROTOCOL_LL] = "LL", [FC_PROTOCOL_LL128] = "LL128", [FC_PROTOCOL_SIMPLE] = "Simple"};
    const FcMscclHead *head = &msccl->head;
    FcXml *root = fc_xml_new("algo", FC_COMMAND_LINE);
    fc_xml_set(root, "name", "fabricast_%s_%d", fc_collective_names[head->collective], head->ranks);
    fc_xml_set(root, "proto", "%s", protocols[head->protocol]);
    fc_xml_set(root, "nchannels", "%d", head->channels);
    fc_xml_set(root, "nchunksperloop", "%d", head->chunks);
    fc_xml_set(root, "ngpus", "%d", head->ranks);
    fc_xml_set(root, "coll", "%s", fc_msccl_collective_names[head->collective]);
    fc_xml_set(root, "inplace", "%d", head->is_in_place);
    fc_xml_set(root, "outofplace", "%d", head->is_out_of_place);
    fc_xml_set(root, "minBytes", "%" PRId64, head->min_bytes);
    fc_xml_set(root, "maxBytes", "%" PRId64, head->max_bytes);
    for (int32_t rank = 0; rank < head->ranks; rank++)
        add_gpu(root, msccl, rank);
    return root;
}
