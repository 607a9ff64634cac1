#include "cli/batch.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/units.h"

enum {
    KEPT_FORMAT = 1,
    MAX_SHARDS = 1 << 20,
};

typedef struct {
    const GPtrArray *cases;
    FcBatchOptions options;
    FcMeter *meter;
    char *program; /* its digest, since another build may answer otherwise */
    GMutex lock;
    GError *unkept;
} Batch;

bool fc_batch_options_read(FcBatchOptions *options, const FcSettings *settings, GError **error)
{
    *options = (FcBatchOptions){.folder = fc_settings_text(settings, "keep", NULL)};
    const FcSetting *shard = fc_settings_find(settings, "shard");
    g_auto(GStrv) words = g_strsplit(shard ? shard->value : "", "/", 2);
    int64_t index = 0;
    int64_t count = 0;
    if (shard && !(words[1] && fc_parse_integer(words[0], &index) && fc_parse_integer(words[1], &count) &&
                   index >= 0 && index <= count && count > 0 && count <= MAX_SHARDS))
        return fc_setting_fail(shard, error, "cannot be used; write it like 3/8, counting from 0 or from 1");
    if (shard && !options->folder)
        return fc_fail(error, "--shard leaves its results in a folder; give all shards the same with --keep");
    if (options->folder && g_mkdir_with_parents(options->folder, 0777) != 0)
        return fc_fail_run(error, "%s: %s; give --keep a folder that can be written", options->folder,
                           g_strerror(errno));
    options->shards = (int32_t)count;
    options->shard = (int32_t)(count > 0 ? index % count : 0);
    return fc_settings_integer(settings, "threads", 1, 1024, &options->threads, error);
}

static void case_free(gpointer data)
{
    FcBatchCase *it = data;
    fc_invocation_clear(&it->setup);
    json_decref(it->answer);
    g_clear_error(&it->failure);
    g_free(it);
}

GPtrArray *fc_cases_new(void)
{
    return g_ptr_array_new_with_free_func(case_free);
}

FcBatchCase *fc_cases_add(GPtrArray *cases)
{
    FcBatchCase *it = FC_COPY(FcBatchCase, &(FcBatchCase){.setup = fc_invocation_new()}, 1);
    g_ptr_array_add(cases, it);
    return it;
}

/* Traces are too large to read for this, so their sizes and times stand for them. */
static void stamp_file(GString *key, const char *path)
{
    GStatBuf status;
    if (g_stat(path, &status) == 0)
        g_string_append_printf(key, " %jd %jd.%ld", (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
                               status.st_mtim.tv_nsec);
}

static void stamp_path(GString *key, const char *path)
{
    stamp_file(key, path);
    g_autoptr(GPtrArray) entries = fc_folder_entries(path, NULL);
    for (int32_t i = 0; entries && i < FC_LEN(entries); i++)
        stamp_file(key, entries->pdata[i]);
}

/* Any of its words may name a trace or a model. */
static void stamp_job(GString *key, const char *job)
{
    g_auto(GStrv) words = NULL;
    g_string_append_printf(key, "\n%s", job);
    (void)g_shell_parse_argv(job, NULL, &words, NULL);
    for (char **word = words; word && *word; word++)
        stamp_path(key, g_str_has_prefix(*word, "--") && strchr(*word, '=') ? strchr(*word, '=') + 1 : *word);
}

static char *kept_path(const Batch *batch, const FcBatchCase *it)
{
    g_autoptr(GString) key = g_string_new(batch->program);
    g_string_append_printf(key, "%s\n%s", it->command->name, it->cluster_xml);
    const FcSettings *const lists[] = {it->setup.options, it->setup.parameters, it->setup.variables};
    for (int32_t list = 0; list < FC_COUNT(lists); list++) {
        for (int32_t i = 0; i < FC_LEN(lists[list]); i++) {
            const FcSetting *setting = fc_settings_at(lists[list], i);
            g_string_append_printf(key, "\n%s=%s", setting->name, setting->value);
            if (strcmp(setting->name, "trace") == 0 || strcmp(setting->name, "model") == 0)
                stamp_path(key, setting->value);
        }
    }
    for (int32_t i = 0; i < FC_LEN(it->setup.faults); i++)
        g_string_append_printf(key, "\n%s", (const char *)it->setup.faults->pdata[i]);
    for (int32_t i = 0; i < FC_LEN(it->setup.jobs); i++)
        stamp_job(key, it->setup.jobs->pdata[i]);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key->str, -1);
    return g_strdup_printf("%s/%.32s.json", batch->options.folder, digest);
}

static void answer(const Batch *batch, FcBatchCase *it)
{
    const int32_t cores = batch->options.threads ? batch->options.threads : (int32_t)g_get_num_processors();
    fc_settings_set_integer(it->setup.options, "threads", MAX(cores / FC_LEN(batch->cases), 1), FC_OPTION);
    it->setup.format = FC_FORMAT_JSON;
    if (!it->command->run(&it->setup, &it->failure))
        return;
    it->answer = json_incref(it->setup.json);
    json_object_update_new(it->answer, json_pack("{s:i, s:o}", "format", KEPT_FORMAT, "warnings",
                                                 fc_json_warnings(it->setup.warnings)));
}

static void run_case(int32_t index, void *context)
{
    Batch *batch = context;
    FcBatchCase *it = batch->cases->pdata[index];
    if (batch->options.shards > 0 && index % batch->options.shards != batch->options.shard)
        return;
    g_autofree char *path = batch->options.folder ? kept_path(batch, it) : NULL;
    g_autoptr(GError) unkept = NULL;
    it->answer = path ? json_load_file(path, 0, NULL) : NULL;
    if (fc_json_number(it->answer, "format") != KEPT_FORMAT) {
        json_decref(g_steal_pointer(&it->answer));
        answer(batch, it);
        char *text = path && it->answer ? json_dumps(it->answer, 0) : NULL;
        if (text)
            fc_file_write(path, text, &unkept);
        free(text);
    }
    g_mutex_lock(&batch->lock);
    batch->unkept = batch->unkept ? batch->unkept : g_steal_pointer(&unkept);
    fc_meter_add(batch->meter, 1);
    g_mutex_unlock(&batch->lock);
}

bool fc_cases_run(const GPtrArray *cases, FcBatchOptions options, const char *doing, GError **error)
{
    g_autoptr(GMappedFile) program = options.folder ? g_mapped_file_new("/proc/self/exe", FALSE, NULL) : NULL;
    if (options.folder && !program)
        return fc_fail_run(
            error, "--keep cannot read the program itself, to tell its results from another's; mount /proc");
    g_autofree char *digest =
        program
            ? g_compute_checksum_for_data(G_CHECKSUM_MD5, (const guchar *)g_mapped_file_get_contents(program),
                                          g_mapped_file_get_length(program))
            : NULL;
    g_autoptr(FcMeter) meter = fc_meter_new(doing, fc_ceil_div32(FC_LEN(cases), MAX(options.shards, 1)));
    Batch batch = {cases, options, meter, .program = digest};
    g_mutex_init(&batch.lock);
    fc_parallel_for(FC_LEN(cases), options.threads, run_case, &batch);
    g_mutex_clear(&batch.lock);
    if (batch.unkept)
        g_propagate_error(error, batch.unkept);
    return !batch.unkept;
}
