/* How a thread block makes one move, 16 bytes a load, in each framing. Written in the C that both nvcc and a
 * host compiler take, over the primitives that were included before it. */
#pragma once

enum {
    BATCH = 4, /* vectors that a thread has in flight */
    SPINS_PER_ABORT_CHECK = 4096,
};

/* A thread's share of one round of a move. */
typedef struct {
    int64_t vector_count; /* of the move */
    int64_t first;        /* its first vector, or in LL128 its first pair of lines */
    int32_t stride;
    int32_t lane;
} Batch;

/* Which of the move's vectors is the batch's number `i`; `vector_count` or more if there is none.
 * In LL128 eight threads take two lines at a time. Seven have a vector in each; the eighth has one for both,
 * split in halves to make room for the flags. */
FC_INLINE int64_t vector_at(FcFraming framing, const Batch *batch, int32_t i)
{
    if (framing != FC_FRAMING_LL128)
        return batch->first + (int64_t)i * batch->stride;
    const int64_t start = (batch->first + (int64_t)(i / 2) * batch->stride) * FC_LINE_PAIR_VECTORS;
    if (batch->lane == FC_FLAG_LANE)
        return i % 2 == 0 ? start + FC_LINE_PAIR_VECTORS - 1 : batch->vector_count;
    return start + (int64_t)(i % 2) * FC_FLAG_LANE + batch->lane;
}

/* The end of a buffer, or data that is not aligned to a vector, is moved two bytes at a time. */
FC_INLINE FcVector load_memory(const char *address, int64_t bytes)
{
    FcVector v = {{0, 0, 0, 0}};
    if (bytes >= FC_VECTOR_BYTES && (uintptr_t)address % FC_VECTOR_BYTES == 0)
        return *(const FcVector *)address;
    FC_UNROLL
    for (int32_t i = 0; i < 8; i++)
        if (i < bytes / 2)
            v.words[i / 2] |= (uint32_t)((const uint16_t *)address)[i] << 16 * (i % 2);
    return v;
}

FC_INLINE void store_memory(char *address, int64_t bytes, FcVector v)
{
    if (bytes >= FC_VECTOR_BYTES && (uintptr_t)address % FC_VECTOR_BYTES == 0) {
        *(FcVector *)address = v;
        return;
    }
    FC_UNROLL
    for (int32_t i = 0; i < 8; i++)
        if (i < bytes / 2)
            ((uint16_t *)address)[i] = (uint16_t)(v.words[i / 2] >> 16 * (i % 2));
}

/* The abort flag is in host memory, so it is read only now and then. */
FC_INLINE bool is_aborted(const FcLaunchParameters *launch, uint32_t *spins)
{
    fc_pause();
    return ++*spins % SPINS_PER_ABORT_CHECK == 0 && fc_is_raised(launch->abort);
}

/* Slots start as zeros, so flags start at 1. A slot sees the same flag again only after 2^32 messages. */
FC_INLINE uint32_t flag_of(const FcFifoEnd *end)
{
    return (uint32_t)end->done + 1;
}

/* A move's low halves lie in one run and its high halves in the next, so that a warp's accesses are
 * contiguous. */
FC_INLINE FcVector load_ll(const FcLaunchParameters *launch, const char *address, const Batch *batch,
                           uint32_t flag)
{
    FcVector low;
    FcVector high;
    uint32_t spins = 0;
    do {
        low = fc_load_flagged(address);
        high = fc_load_flagged(address + batch->vector_count * FC_VECTOR_BYTES);
    } while ((low.words[1] != flag || low.words[3] != flag || high.words[1] != flag || high.words[3] != flag) &&
             !is_aborted(launch, &spins));
    const FcVector v = {{low.words[0], low.words[2], high.words[0], high.words[2]}};
    return v;
}

FC_INLINE void store_ll(char *address, const Batch *batch, uint32_t flag, FcVector v)
{
    const FcVector low = {{v.words[0], flag, v.words[1], flag}};
    const FcVector high = {{v.words[2], flag, v.words[3], flag}};
    fc_store_flagged(address, low);
    fc_store_flagged(address + batch->vector_count * FC_VECTOR_BYTES, high);
}

FC_INLINE void load_line_pair(const FcLaunchParameters *launch, const char *lines, int32_t lane, uint32_t flag,
                              FcVector *two)
{
    uint32_t spins = 0;
    bool has_arrived = false;
    do {
        has_arrived = fc_load_line(lines, lane, flag, &two[0]);
        has_arrived &= fc_load_line(lines + FC_LINE_BYTES, lane, flag, &two[1]);
    } while (!has_arrived && !fc_any_in_line(is_aborted(launch, &spins)));
    if (lane == FC_FLAG_LANE) {
        two[0].words[2] = two[1].words[0];
        two[0].words[3] = two[1].words[1];
    }
}

FC_INLINE void store_line_pair(char *lines, int32_t lane, uint32_t flag, const FcVector *two)
{
    const FcVector low = {{two[0].words[0], two[0].words[1], flag, flag}};
    const FcVector high = {{two[0].words[2], two[0].words[3], flag, flag}};
    fc_store_line(lines, lane, lane == FC_FLAG_LANE ? low : two[0]);
    fc_store_line(lines + FC_LINE_BYTES, lane, lane == FC_FLAG_LANE ? high : two[1]);
}

FC_INLINE const FcFifoEnd *end_of(const FcDeviceProgram *program, const FcRef *ref)
{
    return ref->place < FC_PROGRAM_BUFFERS ? NULL : &program->ends[ref->place - FC_PROGRAM_BUFFERS];
}

FC_INLINE void fetch(FcFraming framing, const FcLaunchParameters *launch, const FcRef *ref, int64_t bytes,
                     const Batch *batch, FcVector *vectors)
{
    const FcDeviceProgram *program = &launch->program;
    const char *start = fc_ref_address(program, ref);
    const FcFifoEnd *end = end_of(program, ref);
    const uint32_t flag = end ? flag_of(end) : 0;
    const bool is_multicast = framing == FC_FRAMING_SIMPLE && end && end->is_multicast;
    FC_UNROLL
    for (int32_t i = 0; i < BATCH; i++) {
        const int64_t at = vector_at(framing, batch, i) * FC_VECTOR_BYTES;
        const int64_t pair = batch->first + (int64_t)(i / 2) * batch->stride;
        if (framing == FC_FRAMING_LL128 && end) {
            if (i % 2 == 0 && pair * FC_LINE_PAIR_VECTORS < batch->vector_count)
                load_line_pair(launch, start + 2 * pair * FC_LINE_BYTES, batch->lane, flag, &vectors[i]);
        } else if (at < bytes) {
            vectors[i] = !end                       ? load_memory(start + at, bytes - at)
                         : framing == FC_FRAMING_LL ? load_ll(launch, start + at, batch, flag)
                         : is_multicast ? fc_load_reduced(start + at, program->element, program->operation)
                                        : fc_load_slot(start + at);
        }
    }
}

FC_INLINE void deliver(FcFraming framing, const FcDeviceProgram *program, const FcRef *ref, int64_t bytes,
                       const Batch *batch, const FcVector *vectors)
{
    char *start = fc_ref_address(program, ref);
    const FcFifoEnd *end = end_of(program, ref);
    const uint32_t flag = end ? flag_of(end) : 0;
    const bool is_multicast = framing == FC_FRAMING_SIMPLE && end && end->is_multicast;
    FC_UNROLL
    for (int32_t i = 0; i < BATCH; i++) {
        const int64_t at = vector_at(framing, batch, i) * FC_VECTOR_BYTES;
        const int64_t pair = batch->first + (int64_t)(i / 2) * batch->stride;
        if (framing == FC_FRAMING_LL128 && end) {
            if (i % 2 == 0 && pair * FC_LINE_PAIR_VECTORS < batch->vector_count)
                store_line_pair(start + 2 * pair * FC_LINE_BYTES, batch->lane, flag, &vectors[i]);
        } else if (at >= bytes) {
            continue;
        } else if (!end) {
            store_memory(start + at, bytes - at, vectors[i]);
        } else if (framing == FC_FRAMING_LL) {
            store_ll(start + at, batch, flag, vectors[i]);
        } else if (is_multicast) {
            fc_store_multicast(start + at, vectors[i]);
        } else {
            fc_store_slot(start + at, vectors[i]);
        }
    }
}

FC_INLINE uint16_t combine_narrow(FcElement element, FcOperator operation, uint16_t one, uint16_t other)
{
    const float a = element == FC_HALF ? fc_float_of_half(one) : fc_float_of_bfloat16(one);
    const float b = element == FC_HALF ? fc_float_of_half(other) : fc_float_of_bfloat16(other);
    const float result = FC_APPLY(operation, float, float, a, b);
    return element == FC_HALF ? fc_half_of_float(result) : fc_bfloat16_of_float(result);
}

FC_INLINE uint32_t combine_words(FcElement element, FcOperator operation, uint32_t one, uint32_t other)
{
    if (element == FC_INT32)
        return (uint32_t)FC_APPLY(operation, int32_t, uint32_t, (int32_t)one, (int32_t)other);
    if (element == FC_FLOAT)
        return fc_bits_of_float(
            FC_APPLY(operation, float, float, fc_float_of_bits(one), fc_float_of_bits(other)));
    return combine_narrow(element, operation, (uint16_t)one, (uint16_t)other) |
           (uint32_t)combine_narrow(element, operation, (uint16_t)(one >> 16), (uint16_t)(other >> 16)) << 16;
}

FC_INLINE FcVector combine(FcElement element, FcOperator operation, FcVector one, FcVector other)
{
    if (element == FC_DOUBLE) {
        double a[2];
        double b[2];
        memcpy(a, &one, sizeof a);
        memcpy(b, &other, sizeof b);
        a[0] = FC_APPLY(operation, double, double, a[0], b[0]);
        a[1] = FC_APPLY(operation, double, double, a[1], b[1]);
        memcpy(&one, a, sizeof a);
        return one;
    }
    FC_UNROLL
    for (int32_t i = 0; i < 4; i++)
        one.words[i] = combine_words(element, operation, one.words[i], other.words[i]);
    return one;
}

FC_INLINE void combine_batch(FcElement element, FcOperator operation, FcVector *result, const FcVector *more)
{
    FC_UNROLL
    for (int32_t i = 0; i < BATCH; i++)
        result[i] = combine(element, operation, result[i], more[i]);
}

/* The most common sums get specialised code. The others choose their type and operator in the loop. */
FC_INLINE void accumulate(const FcDeviceProgram *program, FcVector *result, const FcVector *more)
{
    if (program->operation == FC_SUM && program->element == FC_FLOAT)
        combine_batch(FC_FLOAT, FC_SUM, result, more);
    else if (program->operation == FC_SUM && program->element == FC_BFLOAT16)
        combine_batch(FC_BFLOAT16, FC_SUM, result, more);
    else
        combine_batch(program->element, program->operation, result, more);
}

/* A thread reads all of a vector's sources before it writes any target, so a move can work in place. */
FC_INLINE void make_move(FcFraming framing, const FcLaunchParameters *launch, const FcMove *move)
{
    const FcDeviceProgram *program = &launch->program;
    const FcMove own = *move;
    const FcRef *refs = &program->refs[own.first_ref];
    const int32_t threads_per_unit = framing == FC_FRAMING_LL128 ? FC_LINE_LANES : 1;
    const int32_t unit_vectors = framing == FC_FRAMING_LL128 ? FC_LINE_PAIR_VECTORS : 1;
    const int32_t units_per_batch = framing == FC_FRAMING_LL128 ? BATCH / 2 : BATCH;
    Batch batch = {(own.bytes + FC_VECTOR_BYTES - 1) / FC_VECTOR_BYTES, FC_THREAD / threads_per_unit,
                   FC_THREADS / threads_per_unit, FC_THREAD % threads_per_unit};
    for (; batch.first * unit_vectors < batch.vector_count;
         batch.first += (int64_t)units_per_batch * batch.stride) {
        FcVector result[BATCH] = {{{0}}};
        FcVector more[BATCH] = {{{0}}};
        for (int32_t i = 0; i < own.source_count; i++) {
            fetch(framing, launch, &refs[i], own.bytes, &batch, more);
            if (i == 0)
                memcpy(result, more, sizeof result);
            else
                accumulate(program, result, more);
        }
        for (int32_t i = 0; i < own.target_count; i++)
            deliver(framing, program, &refs[own.source_count + i], own.bytes, &batch, result);
    }
}
