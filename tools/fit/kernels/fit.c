#include "tools/fit/kernels/fit.h"

#include "models/fields.h"
#include "tools/fit/minimise.h"

#define USUAL_ERROR 0.1  /* the scale of the Cauchy loss, as a logarithm */
#define SHORT_WEIGHT 0.3 /* of a timing under MIN_SCORED_S; a longer one weighs 1 */
#define PRIOR_WEIGHT 2.0 /* of a squared log ratio to the first guess */
#define BOUND_SLOPE 30.0 /* of the residual that turns a parameter back at its key's bound */
#define TOLERANCE 1e-4

const char *const generation_names[GENERATION_COUNT] = {"ampere", "hopper", "blackwell"};

typedef struct {
    const char *key;
    double prior;          /* a physical first guess, in the key's unit */
    FcPrecision precision; /* which a generation must have for it to matter */
    int32_t sm;            /* if not 0, it is only for the GPUs of this compute capability */
} Parameter;

static const Parameter parameters[] = {
    [TENSOR_CAST_US] = {"tensor_cast_us", 8, FC_FP8, 0},
    [TENSOR_CAST_PASSES] = {"tensor_cast_passes", 3, FC_FP8, 0},
    [BLOCK_CAST_US] = {"block_cast_us", 1, FC_FP8, 0},
    [FP8_CAST_PASSES] = {"fp8_cast_passes", 1, FC_FP8, 0},
    [FP4_CAST_PASSES] = {"fp4_cast_passes", 1, FC_FP4, 0},
    [ROTARY_PASSES] = {"rotary_passes", 1, FC_BF16, 0},
    [LATENT_CAST_PASSES] = {"latent_cast_passes", 1, FC_BF16, 0},
    [ROUTING_US] = {"routing_us", 15, FC_BF16, 0},
    [ROUTER_PASSES] = {"router_passes", 1, FC_BF16, 0},
    [SHUFFLE_PASSES] = {"shuffle_passes", 1, FC_BF16, 0},
    [EXPERT_CAST_US] = {"expert_cast_us", 5, FC_FP8, 0},
    [EXPERT_CAST_PASSES] = {"expert_cast_passes", 1, FC_FP8, 0},
    {"kernel_us", 3, FC_BF16, 0},
    {"memory_efficiency", 0.85, FC_BF16, 0},
    {"roof_rounding", 0.3, FC_BF16, 0},
    {"matmul_efficiency", 0.95, FC_BF16, 0},
    {"fp8_efficiency", 0.9, FC_FP8, 0},
    {"block_scale_efficiency", 0.9, FC_FP8, 0},
    {"fp4_efficiency", 0.7, FC_FP4, 0},
    {"matmul_depth", 100, FC_BF16, 0},
    {"matmul_sm_tail", 8192, FC_BF16, 0}, /* half a tile of 128 by 128 */
    {"matmul_rows", 64, FC_BF16, 0},
    {"unsplit_tile", 16384, FC_BF16, 0},
    {"grouped_efficiency", 0.85, FC_BF16, 0},
    {"grouped_rows", 64, FC_BF16, 0},
    {"fp4_tile_scale", 2, FC_FP4, 0},
    {"attention_efficiency", 0.7, FC_BF16, 0},
    {"attention_fp8_speedup", 1.5, FC_FP8, 0},
    {"softmax_width", 100, FC_BF16, 0},
    {"attention_rows", 128, FC_BF16, 0},
    {"attention_tile_us", 3, FC_BF16, 0},
    {"attention_waves", 1, FC_BF16, 0},
    {"decode_rows", 16, FC_BF16, 0},
    {"decode_tile_us", 3, FC_BF16, 0},
    {"latent_rows", 64, FC_BF16, 0},
    {"latent_efficiency", 0.9, FC_BF16, 0},
    {"attention_us", 5, FC_BF16, 0},
    /* Blackwell Ultra's fp4 peak is 1.5 times Blackwell's, but its products gain much less. */
    {"fp4_efficiency", 0.7, FC_FP4, 103},
};

enum {
    PARAMETER_COUNT = FC_COUNT(parameters)
};
G_STATIC_ASSERT(FC_COUNT(parameters) <= MAX_PARAMETERS);

typedef struct {
    KernelFit *fit;
    GPtrArray *timings;
    int32_t free[PARAMETER_COUNT]; /* the parameters that the timings can show */
    int32_t free_count;
} Problem;

bool is_of_generation(const FcGpuModel *gpu, const FcGpuModel *generation)
{
    return gpu->sm / 10 == generation->sm / 10;
}

static const FcField *field_of(int32_t parameter)
{
    return parameter < OVERHEAD_COUNT ? NULL : fc_field_find(FC_PART_GPU, parameters[parameter].key);
}

/* A parameter that was not fitted is 0. */
static FcGpuModel fitted_gpu(const KernelFit *fit, const FcGpuModel *gpu)
{
    FcGpuModel copy = *gpu;
    for (int32_t i = OVERHEAD_COUNT; i < PARAMETER_COUNT; i++)
        if (fit->values[i] > 0 && (parameters[i].sm == 0 || parameters[i].sm == gpu->sm)) {
            const double value = fit->values[i] * field_of(i)->unit;
            memcpy((char *)&copy + field_of(i)->offset, &value, sizeof value);
        }
    return copy;
}

static void set_values(const Problem *problem, const double *logs)
{
    for (int32_t i = 0; i < problem->free_count; i++) {
        const FcField *field = field_of(problem->free[i]);
        const double value = exp(logs[i]);
        problem->fit->values[problem->free[i]] = field ? CLAMP(value, field->min, field->max) : value;
    }
}

static int find_residuals(void *context, G_GNUC_UNUSED int outputs, int inputs, const double *logs,
                          double *residuals, G_GNUC_UNUSED int flag)
{
    const Problem *problem = context;
    const double *values = problem->fit->values;
    set_values(problem, logs);
    FcGpuModel gpu = {0};
    for (int32_t i = 0; i < FC_LEN(problem->timings); i++) {
        const Timing *timing = problem->timings->pdata[i];
        if (gpu.name != timing->gpu->name)
            gpu = fitted_gpu(problem->fit, timing->gpu);
        *residuals++ = cauchy_residual(log(predict_s(timing, &gpu, values) / timing->measured_s) / USUAL_ERROR,
                                       timing->measured_s > MIN_SCORED_S ? 1 : SHORT_WEIGHT);
    }
    for (int32_t i = 0; i < inputs; i++) {
        const int32_t parameter = problem->free[i];
        *residuals++ = sqrt(PRIOR_WEIGHT) * (logs[i] - log(parameters[parameter].prior)) +
                       BOUND_SLOPE * (logs[i] - log(values[parameter]));
    }
    return 0;
}

static bool is_free(const Problem *problem, int32_t parameter)
{
    if (parameter >= OVERHEAD_COUNT && problem->fit->keeps_curves)
        return false;
    for (int32_t i = 0; i < FC_LEN(problem->timings); i++) {
        const FcGpuModel *gpu = ((const Timing *)problem->timings->pdata[i])->gpu;
        if (fc_peak_flops_per_s(gpu, parameters[parameter].precision) > 0 &&
            (parameters[parameter].sm == 0 || parameters[parameter].sm == gpu->sm))
            return true;
    }
    return false;
}

void fit_kernels(KernelFit *fit)
{
    g_autoptr(GPtrArray) timings = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(fit->timings); i++) {
        Timing *timing = &FC_ITEMS(fit->timings, Timing)[i];
        if (!timing->is_held_out && timing->gpu != fit->left_out_gpu &&
            is_of_generation(timing->gpu, fit->generation))
            g_ptr_array_add(timings, timing);
    }
    Problem problem = {.fit = fit, .timings = timings};
    double logs[PARAMETER_COUNT] = {0};
    for (int32_t i = 0; i < PARAMETER_COUNT; i++)
        if (is_free(&problem, i)) {
            logs[problem.free_count] = log(parameters[i].prior);
            problem.free[problem.free_count++] = i;
        }
    minimise(find_residuals, &problem, FC_LEN(timings) + problem.free_count, logs, problem.free_count,
             TOLERANCE);
    set_values(&problem, logs);
}

double fitted_ratio(const KernelFit *fit, const Timing *timing)
{
    const FcGpuModel gpu = fitted_gpu(fit, timing->gpu);
    return predict_s(timing, &gpu, fit->values) / timing->measured_s;
}

void add_held_out_errors(const KernelFit *fit, Table table, GArray *errors)
{
    for (int32_t i = 0; i < FC_LEN(fit->timings); i++) {
        const Timing *timing = &FC_ITEMS(fit->timings, Timing)[i];
        if (timing->table == table && timing->is_held_out && timing->measured_s > MIN_SCORED_S &&
            (fit->left_out_gpu ? timing->gpu == fit->left_out_gpu
                               : is_of_generation(timing->gpu, fit->generation))) {
            const double error = fabs(fitted_ratio(fit, timing) - 1);
            g_array_append_val(errors, error);
        }
    }
}

double error_quantile(GArray *errors, double share)
{
    g_array_sort(errors, fc_order_doubles);
    return FC_ITEMS(errors, double)[lround(share * (FC_LEN(errors) - 1))];
}

static void append_section(const KernelFit *fit, const FcGpuModel *gpu, GString *profile)
{
    bool is_started = false;
    for (int32_t i = OVERHEAD_COUNT; i < PARAMETER_COUNT; i++) {
        if (fit->values[i] == 0 || (parameters[i].sm ? parameters[i].sm != gpu->sm : gpu != fit->generation))
            continue;
        if (!is_started)
            g_string_append_printf(profile, "\n[gpu %s]\n", gpu->name);
        is_started = true;
        g_string_append_printf(profile, "%s = %.*f\n", parameters[i].key,
                               CLAMP(2 - (int)floor(log10(fit->values[i])), 0, 6), fit->values[i]);
    }
}

void append_curves(const KernelFit *fit, GString *profile)
{
    const GPtrArray *gpus = fit->model->parts[FC_PART_GPU];
    for (int32_t i = 0; i < FC_LEN(gpus); i++)
        append_section(fit, gpus->pdata[i], profile);
}

void append_overheads(const KernelFit *fit, GString *text)
{
    for (int32_t i = 0; i < OVERHEAD_COUNT; i++)
        if (fit->values[i] > 0)
            g_string_append_printf(text, " %s=%.3g", parameters[i].key, fit->values[i]);
}
