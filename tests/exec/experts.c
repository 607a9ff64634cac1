/* `run` on dispatches and combines, on host threads and through the CUDA kernel's source. */
#include "exec/inputs.h"
#include "tests/support.h"

static void assert_exact(const char *options)
{
    for (const char *const *call = FC_NAMES("dispatch --precision fp4", "combine", "dispatch --kernel latency",
                                            "combine --kernel latency");
         *call; call++) {
        json_t *root =
            shell_json("fabricast run --collective %s %s -w 0 -n 1 --traffic --json", *call, options);
        for (size_t i = 0; i < json_array_size(field(root, "results")); i++)
            ck_assert_msg(number(root, text_of("results.%zu.wrong", i)) == 0, "%s %s", *call, options);
        const json_t *traffic = field(root, "results.0.traffic");
        ck_assert_uint_gt(json_array_size(traffic), 0);
        for (size_t i = 0; i < json_array_size(traffic); i++)
            ck_assert(number(json_array_get(traffic, i), "sent_bytes") ==
                      number(json_array_get(traffic, i), "footprint_bytes"));
    }
}

TEST(dispatch_and_combine_are_exact_and_send_their_footprint)
{
    assert_exact(
        "--node h100 --nodes 3 --gpus-per-node 2 --device host --transport tcp --tokens 600 --hidden 20 "
        "--topk 4 --experts 24 --topk-groups 2 --imbalance 1.5");
    assert_exact("--node host --nodes 2 --tokens 3 --hidden 100 --topk 8 -d all");
}

TEST_WITH("threads/libcuda.so.1", the_kernel_is_exact_on_dispatch_and_combine)
{
    g_setenv("LD_LIBRARY_PATH", build_path("threads"), TRUE);
    assert_exact("--node h100 --nodes 2 --gpus-per-node 2 -g 2 --device cuda --transport tcp --tokens 5 "
                 "--hidden 100 --topk 6 -d bf16");
}

TEST(an_output_that_no_token_reached_counts_as_wrong)
{
    const FcExpertRouting routing = {64, 16, 2, .imbalance = 1};
    for (FcCollective collective = FC_DISPATCH; collective <= FC_COMBINE; collective++) {
        FcCase call = {fc_expert_recipe(&routing), .element = FC_FLOAT};
        ck_assert(fc_planner_schedule(planner_of(job_of("--node h100"), collective), &call.recipe,
                                      INT64_C(4) * 128, &call.schedule, NULL));
        g_autoptr(FcInputs) inputs = fc_inputs_new(&call, 0, 1);
        char output[128];
        memset(output, FC_POISON, sizeof output);
        ck_assert_int_eq(fc_inputs_count_wrong(inputs, (FcRange){0, sizeof output}, output), 32);
    }
}
