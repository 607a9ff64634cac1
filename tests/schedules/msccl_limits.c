/* Exports are checked as written, against the limits in MSCCL 0.7.4's source. */
#include "base/xml.h"
#include "tests/support.h"

static int64_t attribute(const FcXml *element, const char *name)
{
    return g_ascii_strtoll(fc_settings_find(element->attributes, name)->value, NULL, 10);
}

static const FcXml *exported(const char *options)
{
    const char *path = scratch_file("msccl.xml", NULL);
    answer("plan %s --no-advice --emit msccl --output %s", options, path);
    return keep(fc_xml_read(path, NULL), (GDestroyNotify)fc_xml_unref);
}

static bool step_fits(const FcXml *step)
{
    return attribute(step, "s") < 256 && attribute(step, "cnt") < 72 && attribute(step, "depid") <= INT8_MAX &&
           MAX(attribute(step, "srcoff"), attribute(step, "dstoff")) <= INT16_MAX;
}

static void check_gpu(const FcXml *algo, const FcXml *gpu, int32_t sm_count)
{
    int32_t elements = 1 + FC_LEN(algo->children);
    int32_t peers[32][2] = {0};
    bool fits = true;
    for (int32_t i = 0; i < FC_LEN(gpu->children); i++) {
        const FcXml *block = gpu->children->pdata[i];
        int32_t *channel = peers[attribute(block, "chan")];
        channel[0] += attribute(block, "send") >= 0;
        channel[1] += attribute(block, "recv") >= 0;
        fits &= MAX(channel[0], channel[1]) <= 32;
        elements += 1 + FC_LEN(block->children);
        for (int32_t step = 0; step < FC_LEN(block->children); step++)
            fits &= step_fits(block->children->pdata[step]);
    }
    ck_assert(fits);
    ck_assert_int_le(FC_LEN(gpu->children), MIN(127, sm_count));
    ck_assert_int_lt(elements, 4096);
    ck_assert_int_le(attribute(gpu, "s_chunks"), 2 * attribute(algo, "nchunksperloop"));
}

/* `bytes` is a whole number of 8-byte units a rank. */
static void check_export(const char *options, int64_t bytes, int32_t sm_count)
{
    const FcXml *algo = exported(text_of("%s --sizes %" PRId64, options, bytes));
    ck_assert_int_le(attribute(algo, "nchannels"), 32);
    ck_assert_int_le(attribute(algo, "minbytes"), bytes);
    ck_assert_int_eq(attribute(algo, "maxbytes"), bytes + 1);
    ck_assert_int_eq(bytes / 4 % attribute(algo, "nchunksperloop"), 0);
    for (int32_t rank = 0; rank < FC_LEN(algo->children); rank++)
        check_gpu(algo, algo->children->pdata[rank], sm_count);
    release_kept();
}

SLOW_TEST(exports_that_want_many_blocks_or_steps_stay_within_the_limits)
{
    check_export("--node h100", 128 * FC_KIB, 132);
    check_export("--node a100 --nodes 4", FC_MIB, 108);
    check_export("--node a100 --nodes 8 --algo ring --max-channels 32", FC_GIB, 108);
    check_export("--node h100 --set gpu.h100.sm_count=20", FC_MIB, 20);
}

TEST(every_seeded_export_is_within_the_limits_and_is_used_at_its_size)
{
    static const struct {
        const char *name;
        int32_t sm_count;
    } nodes[] = {{"a100", 108}, {"h100", 132}, {"h100-pcie", 114}, {"h100 --gpu h20", 78}};
    static const char *const collectives[] = {"allreduce", "allgather", "reducescatter", "alltoall"};
    for (uint64_t seed = 0; seed < SWEPT(12); seed++) {
        const int32_t node = (int32_t)(fc_mix(seed, 1) % 4);
        const int32_t hosts = 1 + (int32_t)(fc_mix(seed, 2) % 3);
        const int32_t gpus = 2 + (int32_t)(fc_mix(seed, 3) % 7);
        check_export(text_of("--node %s --nodes %d --gpus-per-node %d --collective %s", nodes[node].name, hosts,
                             gpus, collectives[seed % 4]),
                     (int64_t)hosts * gpus << (10 + fc_mix(seed, 4) % 16), nodes[node].sm_count);
    }
}

TEST(a_file_serves_the_sizes_at_which_its_schedule_is_the_plan)
{
    const char *options = "--node a100 -b 1K -e 256M";
    json_t *ranges = field(answer("plan %s --no-advice --emit msccl --output /dev/null", options), "ranges");
    ck_assert_uint_gt(json_array_size(ranges), 1);
    ck_assert_double_eq((double)attribute(exported(options), "minbytes"),
                        number(json_array_get(ranges, json_array_size(ranges) - 1), "min_bytes"));
}

TEST(a_file_for_sizes_above_the_usual_ones_is_simulated_at_those)
{
    const char *path = scratch_file("large.xml", NULL);
    answer("plan --node a100 --gpus-per-node 2 --sizes 2G --emit msccl --output %s", path);
    ck_assert_double_eq(number(answer("sim --node a100 --gpus-per-node 2 --plan %s", path), "results.0.bytes"),
                        2.0 * FC_GIB);
}

TEST(out_of_place_calls_get_a_file_of_their_own)
{
    ck_assert_int_eq(attribute(exported("--node a100 --sizes 1M"), "inplace"), 1);
    const FcXml *algo = exported("--node a100 --sizes 1M --out-of-place");
    ck_assert(attribute(algo, "inplace") == 0 && attribute(algo, "outofplace") == 1);
    ck_assert(json_is_true(field(answer("verify %s", algo->origin.file), "ok")));
    assert_mentions(refusal("plan --node a100 --out-of-place"), "--emit msccl");
}

TEST(a_file_that_would_exhaust_the_gpu_or_ignore_the_root_is_refused)
{
    assert_mentions(refusal("plan --node a100 --sizes 128G --emit msccl"), "do not fit a GPU");
    assert_mentions(refusal("plan --node a100 --collective broadcast --emit msccl"), "whatever its root");
}
