#include "study/timing/batch.h"

#include <errno.h>

#include "base/progress.h"
#include "base/units.h"
#include "study/timing/kept_samples.h"

enum {
    MAX_SHARDS = 1 << 20
};

typedef struct {
    const GPtrArray *simulations;
    FcBatchOptions options;
    FcMeter *meter;
    GMutex lock;
    GError *unkept;
} Batch;

bool fc_batch_options_read(FcBatchOptions *batch, const FcOptions *options, GError **error)
{
    *batch = (FcBatchOptions){.folder = fc_options_text(options, "keep")};
    const FcSetting *shard = fc_settings_find(options->settings, "shard");
    g_auto(GStrv) words = g_strsplit(shard ? shard->value : "", "/", 2);
    int64_t index = 0;
    int64_t count = 0;
    if (shard && !(words[1] && fc_parse_integer(words[0], &index) && fc_parse_integer(words[1], &count) &&
                   index >= 0 && index <= count && count > 0 && count <= MAX_SHARDS))
        return fc_setting_fail(shard, error, "cannot be used; write it like 3/8, counting from 0 or from 1");
    if (shard && !batch->folder)
        return fc_fail(error, "--shard leaves its results in a folder; give all shards the same with --keep");
    if (batch->folder && g_mkdir_with_parents(batch->folder, 0777) != 0)
        return fc_fail_run(error, "%s: %s; give --keep a folder that can be written", batch->folder,
                           g_strerror(errno));
    batch->shards = (int32_t)count;
    batch->shard = (int32_t)(count > 0 ? index % count : 0);
    return fc_options_threads(options, &batch->threads, error);
}

static void simulation_free(gpointer data)
{
    FcSimulation *simulation = data;
    fc_options_clear(&simulation->options);
    fc_sample_free(simulation->sample);
    g_clear_error(&simulation->failure);
    g_free(simulation);
}

GPtrArray *fc_simulations_new(void)
{
    return g_ptr_array_new_with_free_func(simulation_free);
}

FcSimulation *fc_simulations_add(GPtrArray *simulations, const FcOptions *options)
{
    FcSimulation *simulation = FC_COPY(FcSimulation, &(FcSimulation){.options = fc_options_copy(options)}, 1);
    g_ptr_array_add(simulations, simulation);
    return simulation;
}

/* `path` is where to keep the sample, or NULL. */
static void simulate(Batch *batch, FcSimulation *it, const char *path)
{
    const int32_t cores = batch->options.threads ? batch->options.threads : (int32_t)g_get_num_processors();
    fc_settings_set_integer(it->options.settings, "threads", MAX(cores / FC_LEN(batch->simulations), 1),
                            FC_OPTION);
    it->sample = fc_sample_simulate(it->kind, &it->options, &it->failure);
    g_autoptr(GError) unkept = NULL;
    if (!it->sample || !path || fc_kept_sample_write(path, it->sample, &unkept))
        return;
    g_mutex_lock(&batch->lock);
    batch->unkept = batch->unkept ? batch->unkept : g_steal_pointer(&unkept);
    g_mutex_unlock(&batch->lock);
}

static void run_simulation(int32_t index, void *context)
{
    Batch *batch = context;
    FcSimulation *it = batch->simulations->pdata[index];
    const FcBatchOptions *options = &batch->options;
    if (options->shards > 0 && index % options->shards != options->shard)
        return;
    g_autofree char *path =
        options->folder ? fc_kept_sample_path(options->folder, it->kind, &it->options, it->cluster_xml) : NULL;
    it->sample = path ? fc_kept_sample_read(path) : NULL;
    if (!it->sample)
        simulate(batch, it, path);
    fc_meter_add(batch->meter, 1);
}

bool fc_simulations_run(const GPtrArray *simulations, FcBatchOptions options, const char *doing, GError **error)
{
    g_autoptr(FcMeter) meter = fc_meter_new(doing, fc_ceil_div32(FC_LEN(simulations), MAX(options.shards, 1)));
    Batch batch = {simulations, options, .meter = meter};
    g_mutex_init(&batch.lock);
    fc_parallel_for(FC_LEN(simulations), options.threads, run_simulation, &batch);
    g_mutex_clear(&batch.lock);
    if (!batch.unkept)
        return fc_check_not_cancelled(error);
    g_propagate_error(error, batch.unkept);
    return false;
}
