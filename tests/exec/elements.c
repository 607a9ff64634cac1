#include "exec/host/reduce.h"
#include "exec/inputs.h"
#include "tests/support.h"

/* Straight from IEEE 754's definition of the formats. */
static double decode(uint32_t bits, int32_t fraction_bits)
{
    const int32_t bias = (1 << (14 - fraction_bits)) - 1;
    const int32_t exponent = (int32_t)(bits & 0x7fff) >> fraction_bits;
    const double fraction = ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
    const double magnitude = exponent == 2 * bias + 1 ? (fraction == 0 ? INFINITY : NAN)
                             : exponent == 0          ? ldexp(fraction, 1 - bias)
                                                      : ldexp(1 + fraction, exponent - bias);
    return bits >> 15 ? -magnitude : magnitude;
}

/* Counts the values that do not convert there and back, or whose neighbourhood does not round to nearest
 * even. */
static int32_t count_misconverted(float (*widen)(uint16_t), uint16_t (*narrow)(float), int32_t fraction_bits)
{
    int32_t wrong = 0;
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        const double value = decode(bits, fraction_bits);
        const double next = decode(bits + 1, fraction_bits);
        if (isnan(value)) {
            wrong += !isnan(widen((uint16_t)bits)) || !isnan(widen(narrow(widen((uint16_t)bits))));
            continue;
        }
        wrong += widen((uint16_t)bits) != value || narrow((float)value) != bits;
        if (isinf(value))
            continue;
        const float middle =
            (float)(isinf(next) ? value + (value - decode(bits - 1, fraction_bits)) / 2 : (value + next) / 2);
        wrong += narrow(middle) != bits + bits % 2 || narrow(nextafterf(middle, 0)) != bits ||
                 narrow(nextafterf(middle, 2 * middle)) != bits + 1;
    }
    return wrong;
}

TEST(every_half_and_bfloat16_converts_as_ieee_754_says)
{
    ck_assert_int_eq(count_misconverted(fc_float_of_half, fc_half_of_float, 10), 0);
    ck_assert_int_eq(count_misconverted(fc_float_of_bfloat16, fc_bfloat16_of_float, 7), 0);
}

enum {
    BYTES = 8 * 333
};

/* The wrong elements when the ranks' inputs are reduced, last rank first, with `odd_rank` taken so many
 * times. */
static int64_t wrong_after(FcCase test_case, int32_t ranks, int32_t odd_rank, int32_t times)
{
    g_autoptr(FcLayout) layout = fc_layout_new(FC_ALLREDUCE, ranks);
    test_case.schedule = (FcSchedule){.layout = layout, .block_bytes = BYTES};
    _Alignas(8) char result[BYTES];
    _Alignas(8) char input[BYTES];
    for (int32_t rank = ranks - 1; rank >= 0; rank--) {
        g_autoptr(FcInputs) inputs = fc_inputs_new(&test_case, rank, 7);
        fc_inputs_fill(inputs, (FcRange){0, BYTES}, rank == ranks - 1 ? result : input);
        for (int32_t i = 0; rank < ranks - 1 && i < (rank == odd_rank ? times : 1); i++)
            fc_reduce(test_case.element, test_case.operation, result, result, input, BYTES);
    }
    g_autoptr(FcInputs) inputs = fc_inputs_new(&test_case, 0, 7);
    return fc_inputs_count_wrong(inputs, (FcRange){0, BYTES}, result);
}

TEST(inputs_reduce_exactly_and_a_lost_or_doubled_rank_shows)
{
    static const int32_t counts[] = {2, 7, 70};
    for (FcElement element = 0; element < FC_ELEMENT_COUNT; element++) {
        for (FcOperator operation = 0; operation < FC_OPERATOR_COUNT; operation++) {
            const FcCase test_case = {.element = element, .operation = operation};
            for (int32_t i = 0; i < FC_COUNT(counts); i++) {
                ck_assert_int_eq(wrong_after(test_case, counts[i], 0, 1), 0);
                ck_assert_int_gt(wrong_after(test_case, counts[i], 0, 0), 0);
                ck_assert(operation >= FC_MIN || wrong_after(test_case, counts[i], 0, 2) > 0);
            }
        }
    }
}

TEST(bfloat16_sums_stay_exact_with_more_ranks_than_it_can_count)
{
    const FcCase test_case = {.element = FC_BFLOAT16};
    ck_assert_int_eq(wrong_after(test_case, 1000, 0, 1), 0);
    ck_assert_int_gt(wrong_after(test_case, 1000, 500, 0), 0);
}

TEST(data_in_the_wrong_place_or_never_written_is_wrong)
{
    g_autoptr(FcLayout) layout = fc_layout_new(FC_ALLGATHER, 2);
    const FcCase test_case = {.schedule = {.layout = layout, .block_bytes = BYTES}, .element = FC_FLOAT};
    g_autoptr(FcInputs) inputs = fc_inputs_new(&test_case, 1, 7);
    char data[BYTES];
    fc_inputs_fill(inputs, (FcRange){0, BYTES}, data);
    ck_assert_int_eq(fc_inputs_count_wrong(inputs, (FcRange){BYTES, BYTES}, data), 0);
    ck_assert_int_eq(fc_inputs_count_wrong(inputs, (FcRange){0, BYTES}, data), BYTES / 4);
    ck_assert_int_ge(fc_inputs_count_wrong(inputs, (FcRange){BYTES + 4, BYTES - 4}, data), BYTES / 4 - 3);
    ck_assert_int_eq(fc_inputs_count_wrong(inputs, (FcRange){BYTES, BYTES}, memset(data, FC_POISON, BYTES)),
                     BYTES / 4);
}
