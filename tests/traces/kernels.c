/* The kernels' curves against closed forms, their bounds, and timings that they were not fitted to. */
#include "models/profile.h"
#include "tests/support.h"
#include "tools/fit/kernels/fit.h"

/* Only the keys that the first release of profiles had. */
#define PLAIN_GPU                                                                                              \
    "[gpu plain]\nnode = h100\nsm = 90\nlinks = 0\nlink_gbs = 1\nlink_planning_gbs = 1\nlink_efficiency = 1\n" \
    "nvls_efficiency = 0\nlaunch_us = 1\nstep_scale = 1\ncopy_gbs = 1\ntree_share = 1\nmemory_gbs = 2000\n"    \
    "tflops = 1000\nfp8_tflops = 2000\nmatmul_share = 0.8\nmatmul_efficiency = 0.5\nfp8_efficiency = 0.25\n"   \
    "attention_efficiency = 0.25\nmemory_efficiency = 0.5\n"

static const FcModel *model_with(const char *profile)
{
    g_autoptr(FcSettings) parameters = fc_settings_new();
    ck_assert(fc_profile_parse(text_of("format = 1\n%s", profile), "test", parameters, NULL));
    FcModel *model = fc_model_new(parameters, NULL);
    ck_assert(model);
    return keep(model, (GDestroyNotify)fc_model_free);
}

static const FcGpuModel *gpu_with(const char *name, const char *profile)
{
    return fc_model_find(model_with(profile), FC_PART_GPU, name);
}

static FcMatmul product(double count, double rows, double columns, double depth, FcPrecision precision)
{
    return (FcMatmul){.count = count, .rows = rows, .columns = columns, .depth = depth, .precision = precision};
}

/* With 32 heads of 128, which share 8 caches. */
static FcAttention attention(double sequences, double queries, double keys)
{
    return (FcAttention){.sequences = sequences,
                         .queries = queries,
                         .keys = keys,
                         .heads = 32,
                         .kv_heads = 8,
                         .key_width = 128,
                         .value_width = 128};
}

static double cube_flops_per_s(const FcGpuModel *gpu, double side)
{
    return 2 * pow(side, 3) / fc_matmul_s(gpu, product(1, side, side, side, FC_BF16));
}

TEST(a_matrix_multiply_is_bound_by_arithmetic_or_by_memory)
{
    const FcGpuModel *gpu = gpu_with("plain", PLAIN_GPU);
    assert_near(fc_matmul_s(gpu, product(2, 1e4, 1e4, 1e4, FC_BF16)), 4e12 / 4e14, 1e-12);
    assert_near(fc_matmul_s(gpu, product(1, 1e4, 1e4, 1e4, FC_FP8)), 2e12 / 4e14, 1e-12);
    assert_near(fc_matmul_s(gpu, product(1, 1, 1e4, 1e4, FC_BF16)), 2 * (1e8 + 2e4) / 1e12, 1e-12);
    assert_near(fc_matmul_s(gpu, product(1, 1, 1e4, 1e4, FC_FP8)), (1e8 + 3e4) / 1e12, 1e-12);
}

TEST(a_profiles_fixed_costs_add_time_terms_and_results)
{
    const FcGpuModel *gpu =
        gpu_with("plain", PLAIN_GPU "kernel_us = 5\nmatmul_depth = 240\nmatmul_tail = 1e6\n");
    assert_near(fc_matmul_s(gpu, product(1, 1e4, 1e4, 1e4, FC_BF16)),
                5e-6 + 2 * (1e8 + 1e6) * (1e4 + 240) / 4e14, 2e-4);
    assert_near(fc_memory_pass_s(gpu, 1e7), 15e-6, 1e-12);
}

TEST(the_last_waves_loss_follows_the_multiprocessors_unless_a_profile_states_it)
{
    const FcMatmul matmul = product(1, 2048, 2048, 8192, FC_BF16);
    const char *wide = "[gpu h100]\nsm_count = 1000\nmatmul_sm_tail = 2000\n";
    const double wide_s = fc_matmul_s(gpu_with("h100", wide), matmul);
    assert_near(fc_matmul_s(gpu_with("h100", "[gpu h100]\nmatmul_tail = 2e6\n"), matmul), wide_s, 1e-12);
    ck_assert_double_lt(fc_matmul_s(gpu_with("h100", text_of("%smatmul_tail = 0\n", wide)), matmul),
                        0.8 * wide_s);
}

TEST(long_attention_reaches_its_stated_efficiency_and_short_attention_falls_far_below)
{
    const FcGpuModel *gpu = gpu_with("h100", "[gpu h100]\nattention_efficiency = 0.5\n");
    const double score_s = 2 * 256 / (989e12 * 0.8 * 0.5);
    assert_near(fc_attention_s(gpu, attention(1, 2e6, 1e6)), 32 * 2e6 * 1e6 * score_s, 1e-3);
    ck_assert_double_gt(fc_attention_s(gpu, attention(1, 512, 256)), 3 * 32 * 512 * 256 * score_s);
}

TEST(decoding_takes_as_long_as_reading_the_cache)
{
    const FcGpuModel *gpu = gpu_with("plain", PLAIN_GPU);
    FcAttention decode = attention(64, 1, 1e5);
    assert_near(fc_attention_s(gpu, decode), 64 * 1e5 * 8 * 256 * 2 / 1e12, 1e-4);
    decode.cache_precision = FC_FP8;
    assert_near(fc_attention_s(gpu, decode), 64 * 1e5 * 8 * 256 / 1e12, 1e-4);
    const FcAttention latent = {.sequences = 64,
                                .queries = 1,
                                .keys = 1e5,
                                .heads = 8,
                                .kv_heads = 1,
                                .key_width = 576,
                                .value_width = 512,
                                .is_latent = true};
    assert_near(fc_attention_s(gpu, latent), 64 * 1e5 * 576 * 2 / 1e12, 1e-3);
}

TEST(an_mi300x_reaches_its_best_measured_product)
{
    assert_near(cube_flops_per_s(gpu_with("mi300x", ""), 16384), 668e12, 0.03);
}

/* Fractional, and spread evenly in its logarithm. */
static double random_size(FcRandom *random, double max)
{
    return pow(max, fc_random_below(random, 1000) / 999.0);
}

/* A step of 1% in one size adds no less than nothing and no more than 1%. */
static bool rises_gently(double before_s, double after_s)
{
    return after_s >= before_s * (1 - 1e-12) && after_s <= before_s * 1.01 * (1 + 1e-12);
}

static bool is_within_data_sheet(const FcGpuModel *gpu, double time_s, FcPrecision precision, double flops,
                                 double bytes)
{
    return time_s >= flops / fc_peak_flops_per_s(gpu, precision) && time_s >= bytes / gpu->memory_bytes_per_s;
}

static bool is_sound_product(const FcGpuModel *gpu, FcPrecision precision, FcRandom *random)
{
    FcMatmul matmul = {.precision = precision, .is_grouped = fc_random_below(random, 2)};
    matmul.has_block_scales = fc_random_below(random, 2);
    double *const sizes[] = {&matmul.count, &matmul.rows, &matmul.columns, &matmul.depth};
    for (int32_t i = 0; i < FC_COUNT(sizes); i++)
        *sizes[i] = random_size(random, i == 0 ? 64 : 1e5);
    bool is_sound = is_within_data_sheet(
        gpu, fc_matmul_s(gpu, matmul), precision,
        2 * matmul.count * matmul.rows * matmul.columns * matmul.depth,
        matmul.count * ((matmul.rows + matmul.columns) * matmul.depth * fc_precision_bytes(precision) +
                        2 * matmul.rows * matmul.columns));
    for (int32_t i = 0; i < FC_COUNT(sizes); i++) {
        const double before_s = fc_matmul_s(gpu, matmul);
        *sizes[i] *= 1.01;
        is_sound &= rises_gently(before_s, fc_matmul_s(gpu, matmul));
    }
    return is_sound;
}

static bool is_sound_attention(const FcGpuModel *gpu, FcPrecision precision, FcRandom *random)
{
    FcAttention kernel = {
        .precision = precision, .cache_precision = precision, .is_latent = fc_random_below(random, 2)};
    double *const sizes[] = {&kernel.queries,  &kernel.keys,      &kernel.sequences,  &kernel.heads,
                             &kernel.kv_heads, &kernel.key_width, &kernel.value_width};
    for (int32_t i = 0; i < FC_COUNT(sizes); i++)
        *sizes[i] = random_size(random, i < 2 ? 1e5 : 512);
    const bool is_decode = fc_random_below(random, 2);
    kernel.queries = is_decode ? 1 : kernel.queries + 1;
    const double width = kernel.key_width + kernel.value_width;
    const double keys = kernel.sequences * kernel.keys;
    bool is_sound = is_within_data_sheet(
        gpu, fc_attention_s(gpu, kernel), MIN(precision, FC_FP8),
        2 * keys * kernel.queries * kernel.heads * width,
        keys * kernel.kv_heads * (kernel.is_latent ? kernel.key_width : width) * fc_precision_bytes(precision));
    for (int32_t i = 0; i < FC_COUNT(sizes); i++) {
        const double before_s = fc_attention_s(gpu, kernel);
        *sizes[i] *= 1.01;
        const double after_s = fc_attention_s(gpu, kernel);
        /* A second query turns decoding into prefill. */
        is_sound &= i == 0 && is_decode ? after_s >= before_s : rises_gently(before_s, after_s);
        kernel.queries = is_decode ? 1 : kernel.queries;
    }
    return is_sound;
}

TEST(every_gpus_kernels_stay_within_its_data_sheet_and_rise_gently_with_every_size)
{
    const GPtrArray *gpus = model_with("")->parts[FC_PART_GPU];
    FcRandom random = {0};
    for (int32_t i = 0; i < FC_LEN(gpus); i++)
        for (FcPrecision precision = FC_BF16; precision <= FC_FP4; precision++) {
            const FcGpuModel *gpu = gpus->pdata[i];
            if (fc_peak_flops_per_s(gpu, precision) == 0)
                continue;
            bool is_sound = fc_kernels_check(gpu, precision, NULL);
            for (int32_t round = 0; round < 500; round++)
                is_sound = is_sound && is_sound_product(gpu, precision, &random) &&
                           is_sound_attention(gpu, precision, &random);
            ck_assert_msg(is_sound, "%s in %s", gpu->name, fc_precision_names[precision]);
        }
}

static const char *precision_refusal(const FcGpuModel *gpu, FcPrecision precision)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!fc_kernels_check(gpu, precision, &error));
    return text_of("%s", error->message);
}

TEST(a_precision_that_a_gpu_lacks_is_refused_with_the_next_that_it_has)
{
    assert_mentions(precision_refusal(gpu_with("h100", ""), FC_FP4),
                    "h100 has no fp4 arithmetic; use --precision fp8, or --set gpu.h100.fp4_tflops=N");
    assert_mentions(precision_refusal(gpu_with("a100", ""), FC_FP4), "use --precision bf16");
    assert_mentions(precision_refusal(gpu_with("a100", ""), FC_FP8), "no fp8 arithmetic; use --precision bf16");
    assert_mentions(precision_refusal(gpu_with("h100", "[gpu h100]\nfp4_tflops = 4000\n"), FC_FP4),
                    "`fp4_efficiency`");
}

static FcGpuModel capped(const FcGpuModel *gpu, double watts)
{
    FcGpuModel copy = *gpu;
    ck_assert(fc_gpu_cap_power(&copy, watts, NULL));
    return copy;
}

TEST(a_power_cap_lowers_the_clock_by_a_cube_root_until_the_voltage_meets_its_floor)
{
    const FcGpuModel *gpu = gpu_with(
        "plain", PLAIN_GPU "rated_watts = 1250\nstatic_power_share = 0.2\nvoltage_floor_share = 0.5\n");
    const struct {
        double watts;
        double clock_share;
    } caps[] = {{2000, 1}, {1250, 1}, {250 + 512, 0.8}, {250 + 125, 0.5}, {250 + 25, 0.1}};
    for (int32_t i = 0; i < FC_COUNT(caps); i++) {
        const FcGpuModel copy = capped(gpu, caps[i].watts);
        assert_near(cube_flops_per_s(&copy, 1e4), caps[i].clock_share * 4e14, 1e-12);
        assert_near(fc_attention_s(&copy, attention(1, 2e4, 1e4)) * caps[i].clock_share,
                    fc_attention_s(gpu, attention(1, 2e4, 1e4)), 1e-12);
        ck_assert_double_eq(fc_memory_pass_s(&copy, 1e9), fc_memory_pass_s(gpu, 1e9));
        ck_assert_double_eq(fc_peak_flops_per_s(&copy, FC_BF16), 1e15);
    }
}

static const char *cap_refusal(const char *name, double watts)
{
    FcGpuModel copy = *gpu_with(name, "");
    g_autoptr(GError) error = NULL;
    ck_assert(!fc_gpu_cap_power(&copy, watts, &error));
    return text_of("%s", error->message);
}

TEST(a_power_cap_needs_a_rating_and_more_than_the_static_power)
{
    assert_mentions(cap_refusal("h100", 200), "draws 210 W at any clock");
    assert_mentions(cap_refusal("h100", NAN), "up to its rated 700 W");
    assert_mentions(cap_refusal("h100-pcie", 300), "--set gpu.h100-pcie.rated_watts=N");
}

/* The curves are the catalogue's. Only what the timed library adds to them is fitted here. */
SHARED_TEST(kernel_timings_of_unseen_shapes_are_within_a_tenth_at_the_median)
{
    const FcModel *model = model_with("");
    g_autoptr(GArray) timings = read_timings(SHARED "/measurements/kernels", model, NULL);
    ck_assert(timings);
    KernelFit fits[GENERATION_COUNT];
    for (int32_t i = 0; i < GENERATION_COUNT; i++) {
        fits[i] = (KernelFit){.model = model,
                              .timings = timings,
                              .generation = fc_model_find(model, FC_PART_GPU, generation_names[i]),
                              .keeps_curves = true};
        fit_kernels(&fits[i]);
        g_autoptr(GArray) errors = FC_ARRAY_OF(double);
        for (Table table = 0; table < TABLE_COUNT; table++)
            add_held_out_errors(&fits[i], table, errors);
        ck_assert_int_gt(FC_LEN(errors), 500);
        ck_assert_double_le(error_quantile(errors, 0.5), 0.1);
    }
    for (Table table = 0; table < TABLE_COUNT; table++) {
        g_autoptr(GArray) errors = FC_ARRAY_OF(double);
        for (int32_t i = 0; i < GENERATION_COUNT; i++)
            add_held_out_errors(&fits[i], table, errors);
        /* Plain decoding misses a tenth, as docs/kernels.md explains. Its bound only keeps it from worsening.
         */
        const double median = error_quantile(errors, 0.5);
        ck_assert_msg(median <= (table == TABLE_DECODE ? 0.25 : 0.1), "%s: %g", table_names[table], median);
    }
}
