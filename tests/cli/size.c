#include "tests/support.h"

#define CLUSTER                                                                                                \
    "--node h100 --nodes 40 --collective alltoall --sizes 256M --switch qm9700 --planes 1 --pod-taper 1 "      \
    "--sharp=false "
#define GRID "--vary wiring=rail,tor,rail-only --vary nics=8,4,2 --vary taper=1,2,4,8"

static double middle_usd(json_t *design)
{
    return (number(design, "cost_usd.low") + number(design, "cost_usd.high")) / 2;
}

/* The least time among the designs within a price, and the least price among those within a time. */
static double min_of(json_t *designs, const char *bound, double max)
{
    double min = INFINITY;
    for (size_t i = 0; i < json_array_size(designs); i++) {
        json_t *design = json_array_get(designs, i);
        if (number(design, bound) <= max)
            min = MIN(min, strcmp(bound, "time_s") == 0 ? middle_usd(design) : number(design, "time_s"));
    }
    return min;
}

TEST(size_finds_what_timing_the_whole_grid_finds)
{
    json_t *grid = field(answer("compare " CLUSTER GRID), "designs");
    const double full_s = number(grid, "0.time_s");
    json_t *result = answer("size " CLUSTER "--max-loss 30%%");
    assert_near(number(result, "full_fabric_s"), full_s, 1e-9);
    assert_near(middle_usd(field(result, "designs.0")), min_of(grid, "time_s", 1.3 * full_s), 1e-9);
    ck_assert(json_is_true(field(result, "designs.0.chosen")));
    ck_assert_double_lt(middle_usd(field(result, "designs.0")), middle_usd(field(grid, "0")));
    for (size_t i = 0; i < json_array_size(field(result, "designs")); i++) {
        json_t *design = json_array_get(field(result, "designs"), i);
        assert_near(middle_usd(design), min_of(grid, "time_s", number(design, "time_s") * (1 + 1e-9)), 1e-9);
    }
    assert_near(number(answer("size " CLUSTER "--budget 1e6"), "designs.0.time_s"),
                min_of(grid, "cost_usd.high", 1e6), 1e-9);
    assert_near(number(answer("size " CLUSTER "--max-kw 15"), "designs.0.time_s"), min_of(grid, "power_kw", 15),
                1e-9);
}

TEST(designs_that_stand_for_their_twins_change_no_answer)
{
    const char *command =
        "size --node h100 --nodes 20 --nics 8 --pod-taper 1 --planes 1 --sizes 64M --seeds 1 --min-busbw 100";
    json_t *quick = answer("%s", command);
    json_t *thorough = answer("%s --exhaustive", command);
    ck_assert_double_lt(number(quick, "timed"), number(thorough, "timed"));
    ck_assert(json_equal(field(quick, "designs"), field(thorough, "designs")));
    ck_assert_double_ge(number(quick, "designs.0.results.0.busbw_gbs"), 100);
    assert_mentions(verdict_of(quick), "Designs that need q3400");
}

TEST(a_quote_can_change_the_choice)
{
    const char *command =
        "size --node h100 --nodes 8 --nics 8 --wiring tor --taper 1 --pod-taper 1 --planes 1 --max-time 1";
    assert_mentions(string(answer("%s", command), "designs.0.options"), "--switch qm9700");
    assert_mentions(string(answer("%s --prices %s", command, scratch_file("quote.csv", "sn5600;9.000")),
                           "designs.0.options"),
                    "--switch sn5600");
}

TEST(a_target_that_nothing_meets_is_a_failed_check_with_the_frontier)
{
    const ShellRun run = shell_run("fabricast size " CLUSTER "--nics 8 --wiring rail --max-time 1e-6");
    ck_assert_int_eq(run.status, 1);
    assert_mentions(run.out, "None of");
    ck_assert_int_eq(shell_run("fabricast size --node h100 --nodes 2 --net efa --nics 8 --budget 1e9").status,
                     1);
    ck_assert_int_eq(shell_run("fabricast size --node h100 --nodes 2 --net efa --nics 8 --max-kw 1e6").status,
                     1);
    assert_mentions(refusal("size " CLUSTER "--vary sizes=1M,1G"), "for one job");
    assert_mentions(refusal("size --node h100"), "no network to size");
    assert_mentions(refusal("size " CLUSTER "--max-loss 5"), "write a percentage");
    assert_mentions(refusal("size " CLUSTER "--vary nodes=8,16"), "with compare");
}
