#include "exec/inputs.h"

#include "base/random.h"

enum {
    COLUMN_BITS = 12,
    COLUMNS = 1 << COLUMN_BITS,
    ALL_RANKS = -1,
};

struct FcInputs {
    const FcCase *test_case;
    int32_t rank;
    uint64_t seed;
    uint64_t own[COLUMNS]; /* each element's bits */
    uint64_t expected[COLUMNS];
    int32_t expected_of; /* a rank, or ALL_RANKS for their reduction */
};

/* Every whole number up to this is exact. */
static int64_t exact_limit(FcElement element)
{
    static const int32_t bits[] = {
        [FC_INT32] = 30, [FC_HALF] = 11, [FC_BFLOAT16] = 8, [FC_FLOAT] = 24, [FC_DOUBLE] = 53};
    return INT64_C(1) << bits[element];
}

/* If the type cannot hold a contribution from every rank exactly, only some ranks contribute to each column. */
static int64_t value_of(const FcInputs *inputs, int32_t column, int32_t rank)
{
    enum {
        FEWEST_VALUES = 4,
        THREES = 4, /* 3^4 fits bfloat16's digits, and times 2^6 half's range */
        TWOS = 6,
    };
    const FcLayout *layout = inputs->test_case->schedule.layout;
    const int64_t limit = exact_limit(inputs->test_case->element);
    const uint64_t of_column = fc_mix(inputs->seed, (uint64_t)column);
    const int64_t draw = (int64_t)(fc_mix(of_column, (uint64_t)rank) >> 1);
    const int64_t turn = (int64_t)((of_column + (uint64_t)rank) % (uint64_t)layout->rank_count);
    const int64_t sign = draw & 1 ? 1 : -1;
    if (!fc_collective_reduces(layout->collective) || inputs->test_case->operation >= FC_MIN)
        return sign * (1 + draw / 2 % limit);
    if (inputs->test_case->operation == FC_PRODUCT)
        return sign * (turn < THREES ? 2 + draw / 2 % 2 : turn < THREES + TWOS ? 2 : 1);
    const int64_t contributors = MIN(layout->rank_count, limit / FEWEST_VALUES);
    return turn < contributors ? 1 + draw % (limit / contributors) : 0;
}

static uint64_t bits_of(FcElement element, int64_t value)
{
    const double wide = (double)value;
    uint64_t bits = (uint32_t)value;
    if (element == FC_DOUBLE)
        memcpy(&bits, &wide, sizeof bits);
    return element == FC_HALF       ? fc_half_of_float((float)value)
           : element == FC_BFLOAT16 ? fc_bfloat16_of_float((float)value)
           : element == FC_FLOAT    ? fc_bits_of_float((float)value)
                                    : bits;
}

static void tabulate(const FcInputs *inputs, int32_t rank, uint64_t *table)
{
    const FcCase *test_case = inputs->test_case;
    for (int32_t column = 0; column < COLUMNS; column++) {
        int64_t value = value_of(inputs, column, MAX(rank, 0));
        for (int32_t other = 1; rank == ALL_RANKS && other < test_case->schedule.layout->rank_count; other++) {
            const int64_t more = value_of(inputs, column, other);
            value = FC_APPLY(test_case->operation, int64_t, int64_t, value, more);
        }
        table[column] = bits_of(test_case->element, value);
    }
}

FcInputs *fc_inputs_new(const FcCase *test_case, int32_t rank, uint64_t seed)
{
    FcInputs *inputs = g_new(FcInputs, 1);
    inputs->test_case = test_case;
    inputs->rank = inputs->expected_of = rank;
    inputs->seed = seed;
    tabulate(inputs, rank, inputs->own);
    memcpy(inputs->expected, inputs->own, sizeof inputs->own);
    return inputs;
}

void fc_inputs_free(FcInputs *inputs)
{
    g_free(inputs);
}

static inline uint32_t column_of(uint64_t seed, int64_t index)
{
    const uint64_t spread = ((uint64_t)index + seed) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)((spread ^ spread >> 32) * UINT64_C(0xd6e8feb86659fd93) >> (64 - COLUMN_BITS));
}

/* These two are inlined for each width, and rely on little-endian order. */
FC_INLINE void fill(const FcInputs *inputs, int64_t first, int64_t count, size_t width, char *data)
{
    for (int64_t i = 0; i < count; i++, data += width)
        memcpy(data, &inputs->own[column_of(inputs->seed, first + i)], width);
}

FC_INLINE int64_t compare(const FcInputs *inputs, int64_t first, int64_t count, size_t width, const char *data)
{
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++, data += width) {
        uint64_t bits = 0;
        memcpy(&bits, data, width);
        wrong += bits != inputs->expected[column_of(inputs->seed, first + i)];
    }
    return wrong;
}

void fc_inputs_fill(const FcInputs *inputs, FcRange range, void *data)
{
    const int32_t width = fc_element_bytes(inputs->test_case->element);
    if (width == 2)
        fill(inputs, range.offset / 2, range.bytes / 2, 2, data);
    else if (width == 4)
        fill(inputs, range.offset / 4, range.bytes / 4, 4, data);
    else
        fill(inputs, range.offset / 8, range.bytes / 8, 8, data);
}

/* The rank whose input a block of the output comes from, or ALL_RANKS. */
static int32_t source_of(const FcInputs *inputs, int32_t block)
{
    const FcLayout *layout = inputs->test_case->schedule.layout;
    if (fc_collective_reduces(layout->collective))
        return ALL_RANKS;
    if (layout->collective == FC_SENDRECV)
        return (inputs->rank + layout->rank_count - 1) % layout->rank_count;
    return layout->collective == FC_BROADCAST ? layout->root : block;
}

int64_t fc_inputs_count_wrong(FcInputs *inputs, FcRange range, const void *data)
{
    const FcLayout *layout = inputs->test_case->schedule.layout;
    const int64_t block_bytes = fc_schedule_whole_block_bytes(&inputs->test_case->schedule);
    const int32_t width = fc_element_bytes(inputs->test_case->element);
    const bool takes_own_block = layout->collective == FC_REDUCESCATTER || layout->collective == FC_ALLTOALL;
    if (layout->collective == FC_REDUCE && inputs->rank != layout->root)
        return 0;
    int64_t wrong = 0;
    for (int64_t done = 0, bytes; done < range.bytes; done += bytes) {
        const int32_t source = source_of(inputs, (int32_t)((range.offset + done) / block_bytes));
        const int64_t in_block = (range.offset + done) % block_bytes;
        const int64_t first = (in_block + (takes_own_block ? inputs->rank * block_bytes : 0)) / width;
        const char *at = (const char *)data + done;
        bytes = MIN(range.bytes - done, block_bytes - in_block);
        if (source != inputs->expected_of)
            tabulate(inputs, inputs->expected_of = source, inputs->expected);
        wrong += width == 2   ? compare(inputs, first, bytes / 2, 2, at)
                 : width == 4 ? compare(inputs, first, bytes / 4, 4, at)
                              : compare(inputs, first, bytes / 8, 8, at);
    }
    return wrong;
}
