#include "tests/exec/schedules.h"

void assert_every_schedule_is_exact(int32_t ranks, const char *sizes, const char *protocols,
                                    const char *options)
{
    /* Under the sanitizers, a sweep's case of more ranks takes as long as all its others. */
    if (SWEEP_STEP > 1 && ranks > 8)
        return;
    const ShellRun run = shell_run("tests/exec/every-schedule '%s' %d %s %s %s", program_path(), ranks, sizes,
                                   protocols, options);
    ck_assert_msg(run.status == 0, "%.3500s", run.err);
    ck_assert_int_ge(g_ascii_strtoll(run.out, NULL, 10), 17);
}

void assert_traffic_is_the_footprint(const char *options)
{
    enum {
        BYTES = 3 << 14 /* divides into whole vectors among every case's ranks and channels */
    };
    static const struct {
        const char *options;
        int32_t pairs;
        double total; /* sent by all ranks together, as a multiple of the size */
    } cases[] = {
        {"--gpus-per-node 3 --nodes 2 --algo ring --channels 1", 6, 2 * 5},
        {"--gpus-per-node 3 --nodes 2 --algo ring --channels 1 --collective broadcast", 5, 5},
        {"--gpus-per-node 3 --nodes 2 --algo tree --channels 1", 10, 2 * 5},
        {"--gpus-per-node 1 --nodes 6 --algo pat --channels 2 --collective reducescatter", 18, 5},
        {"--gpus-per-node 2 --nodes 2 --collective alltoall --channels 1", 12, 3},
        {"--gpus-per-node 4 --algo nvls --channels 2", 4, 4 + 1},
        {"--gpus-per-node 2 --nodes 2 --algo collnetdirect --sharp --channels 2", 8, 2 + 2 + 2},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        json_t *result = shell_json("fabricast run --node h100 %s --sizes %d -w 1 -n 2 --traffic --json %s",
                                    cases[i].options, BYTES, options);
        json_t *traffic = field(result, "results.0.traffic");
        double total = 0;
        for (size_t pair = 0; pair < json_array_size(traffic); pair++) {
            const double sent = number(json_array_get(traffic, pair), "sent_bytes");
            assert_near(sent, number(json_array_get(traffic, pair), "footprint_bytes"), 1e-9);
            total += sent;
        }
        ck_assert_msg(json_array_size(traffic) == (size_t)cases[i].pairs && total == cases[i].total * BYTES,
                      "%s: %zu pairs sent %g times the size", cases[i].options, json_array_size(traffic),
                      total / BYTES);
    }
}
