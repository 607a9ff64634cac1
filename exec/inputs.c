#include "exec/inputs.h"

#include "base/random.h"
#include "schedules/experts/router.h"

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
    int32_t *tokens;     /* in a dispatch, by slot: the token that arrives there, as rank × blocks + block */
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
    if (layout->routes && layout->collective == FC_COMBINE)
        return 1 + draw % (limit / layout->routes->routing.active_experts);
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

static int32_t *list_arrivals(const FcTokenRoutes *routes, int32_t rank)
{
    const int32_t picks = routes->routing.active_experts;
    int32_t *tokens = FC_NEW(int32_t, routes->slots[rank]);
    for (int32_t i = 0; i < routes->rank_count * routes->blocks * picks; i++)
        if (routes->picks[i].rank == rank && routes->picks[i].slot != FC_NONE)
            tokens[routes->picks[i].slot] = i / picks;
    return tokens;
}

FcInputs *fc_inputs_new(const FcCase *test_case, int32_t rank, uint64_t seed)
{
    FcInputs *inputs = g_new(FcInputs, 1);
    inputs->test_case = test_case;
    inputs->rank = inputs->expected_of = rank;
    inputs->seed = seed;
    const FcLayout *layout = test_case->schedule.layout;
    inputs->tokens = layout->collective == FC_DISPATCH ? list_arrivals(layout->routes, rank) : NULL;
    tabulate(inputs, rank, inputs->own);
    memcpy(inputs->expected, inputs->own, sizeof inputs->own);
    return inputs;
}

void fc_inputs_free(FcInputs *inputs)
{
    if (inputs)
        g_free(inputs->tokens);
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

/* The bits of one element in a block of a dispatch's or combine's output. Slots that get no token stay
 * poisoned. */
static uint64_t routed_result(const FcInputs *inputs, int32_t block, int64_t index)
{
    const FcCase *test_case = inputs->test_case;
    const FcTokenRoutes *routes = test_case->schedule.layout->routes;
    const int32_t width = fc_element_bytes(test_case->element);
    const int64_t elements = test_case->schedule.block_bytes / width;
    int64_t value = 0;
    if (inputs->tokens) {
        if (block >= routes->slots[inputs->rank])
            return UINT64_C(0x0101010101010101) * FC_POISON >> 8 * (8 - width);
        const int32_t token = inputs->tokens[block];
        value = value_of(inputs, (int32_t)column_of(inputs->seed, token % routes->blocks * elements + index),
                         token / routes->blocks);
    } else {
        const FcPick *picks = fc_token_picks(routes, inputs->rank, block);
        for (const FcPick *pick = picks; pick < picks + routes->routing.active_experts; pick++)
            if (pick->slot != FC_NONE)
                value += value_of(inputs, (int32_t)column_of(inputs->seed, pick->slot * elements + index),
                                  pick->rank);
    }
    return bits_of(test_case->element, value);
}

static int64_t count_wrong_in_tokens(const FcInputs *inputs, FcRange range, const char *data)
{
    const int64_t block_bytes = inputs->test_case->schedule.block_bytes;
    const int32_t width = fc_element_bytes(inputs->test_case->element);
    int64_t wrong = 0;
    for (int64_t at = range.offset; at < range.offset + range.bytes; at += width, data += width) {
        uint64_t bits = 0;
        memcpy(&bits, data, (size_t)width);
        wrong += bits != routed_result(inputs, (int32_t)(at / block_bytes), at % block_bytes / width);
    }
    return wrong;
}

int64_t fc_inputs_count_wrong(FcInputs *inputs, FcRange range, const void *data)
{
    const FcLayout *layout = inputs->test_case->schedule.layout;
    if (layout->routes)
        return count_wrong_in_tokens(inputs, range, data);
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
