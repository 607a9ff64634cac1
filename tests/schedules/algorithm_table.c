#include "base/names.h"
#include "schedules/algorithm.h"
#include "tests/support.h"

TEST(nccls_algorithms_take_precedence_by_nccls_numbers)
{
    static const char *const names[] = {"tree",     "ring", "collnetdirect", "collnetchain", "nvls",
                                        "nvlstree", "pat"};
    const FcAlgorithmId *order = fc_algorithms_by_precedence();
    for (int32_t i = 0; i < FC_ALGORITHM_COUNT; i++) {
        ck_assert_int_eq(fc_algorithm_nccl_number(order[i]), i < FC_COUNT(names) ? i : FC_NONE);
        ck_assert_int_eq((fc_nccl_algorithms() & FC_BIT(order[i])) != 0,
                         i < FC_COUNT(names) || order[i] == FC_DIRECT);
        if (i < FC_COUNT(names))
            ck_assert_str_eq(fc_algorithm_name(order[i]), names[i]);
    }
}

TEST(every_algorithm_has_a_name_of_its_own_and_the_hooks_that_it_needs)
{
    for (int32_t i = 0; i < FC_ALGORITHM_COUNT; i++) {
        const FcAlgorithm *it = fc_algorithms[i];
        ck_assert_int_eq(fc_names_find(fc_algorithm_names(), it->name), i);
        ck_assert(it->title && it->collectives && it->protocols && it->build);
        ck_assert(!it->has_levels_for || (it->check_levels && it->search.list_levels));
    }
}
