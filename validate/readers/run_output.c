#include "validate/readers/run_output.h"

#include <stdlib.h>

#include "topologies/node.h"
#include "validate/readers/row_text.h"

static bool read_recipe(const FcSettings *fields, FcRecipe *recipe, GError **error)
{
    int32_t choices[] = {0, 0, FC_ORDER_PLACED};
    const bool ok =
        fc_settings_choice(fields, "algo", fc_algorithm_names(), &choices[0], error) &&
        fc_settings_choice(fields, "proto", fc_protocol_names, &choices[1], error) &&
        fc_settings_choice(fields, "order", fc_order_names, &choices[2], error) &&
        fc_settings_integer(fields, "channels", 1, FC_MAX_CHANNELS, &recipe->channels, error) &&
        fc_settings_bytes(fields, "chunk_bytes", FC_MIN_CHUNK_BYTES, FC_MAX_CHUNK_BYTES, &recipe->chunk_bytes,
                          error) &&
        fc_settings_flag(fields, "balanced", &recipe->is_balanced, error) &&
        fc_settings_integer(fields, "most_thread_blocks", 1, FC_MAX_CHANNELS, &recipe->thread_blocks, error) &&
        fc_levels_read(fc_settings_find(fields, "levels"), &recipe->levels, error);
    recipe->algorithm = (FcAlgorithmId)choices[0];
    recipe->protocol = (FcProtocol)choices[1];
    recipe->order = (FcOrder)choices[2];
    return ok;
}

static bool read_job(FcRun *run, const FcSettings *fields, GError **error)
{
    int32_t collective = FC_NONE;
    if (!fc_settings_choice(fields, "collective", fc_nccl_collective_names, &collective, error) ||
        !fc_settings_integer(fields, "ranks", 1, FC_MAX_GPUS, &run->ranks, error) ||
        !fc_settings_integer(fields, "nodes", 1, FC_MAX_GPUS, &run->nodes, error))
        return false;
    g_free(run->program);
    run->program = g_strdup(fc_collective_names[collective]);
    /* The cluster's nodes count, though one machine may have played them all. */
    run->listed_ranks = run->ranks;
    run->ranks_per_node = fc_ceil_div32(run->ranks, run->nodes);
    return true;
}

bool fc_run_add_output_row(FcRun *run, const FcSettings *fields, FcOrigin origin, FcWarnings *warnings,
                           GError **error)
{
    static const char *const needed[] = {"collective", "ranks", "nodes",    "moved_bytes", "time_us",
                                         "algo",       "proto", "channels", "emulated"};
    const char *missing = fc_settings_missing(fields, needed, FC_COUNT(needed));
    if (missing)
        return fc_fail_at(error, origin, "the row has no %s; give the output as `fabricast run` wrote it",
                          missing);
    int64_t bytes = 0;
    double time_us = 0;
    bool is_emulated = false;
    FcRecipe recipe = {0};
    if (!read_job(run, fields, error) || !read_recipe(fields, &recipe, error) ||
        !fc_settings_bytes(fields, "moved_bytes", 0, 2 * FC_MAX_MESSAGE_BYTES, &bytes, error) ||
        !fc_settings_real(fields, "time_us", 0, 1e12, &time_us, error) ||
        !fc_settings_flag(fields, "emulated", &is_emulated, error))
        return false;
    run->is_on_other_hardware |= fc_settings_find(fields, "no_prediction") != NULL;
    if (fc_settings_find(fields, "no_prediction"))
        fc_warn_at(warnings, run->origin, "the run was not on the hardware that it was told of: %s",
                   fc_settings_text(fields, "no_prediction", ""));
    run->has_wrong_results |= strcmp(fc_settings_text(fields, "wrong", "0"), "0") != 0;
    run->emulated_rows += is_emulated && run->emulated_rows < INT32_MAX;
    if (is_emulated)
        return true;
    const guint before = run->rows->len;
    if (!fc_run_add_row(run, bytes, time_us, &(FcClues){0}, origin, error))
        return false;
    if (run->rows->len > before)
        FC_ITEMS(run->rows, FcRow)[before].recipe = recipe;
    return true;
}

static void add_json_fields(FcSettings *fields, json_t *object, FcOrigin origin)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const json_t *value = json_object_iter_value(at);
        if (json_is_null(value) || json_is_array(value) || json_is_object(value) || FC_LEN(fields) > 100)
            continue;
        char *text = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        fc_settings_set(fields, json_object_iter_key(at), text ? text : json_string_value(value), origin);
        free(text);
    }
}

bool fc_run_read_output_json(FcRun *run, json_t *root, FcWarnings *warnings, GError **error)
{
    const json_t *results = json_object_get(root, "results");
    const json_t *devices = json_object_get(root, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const char *host = json_string_value(json_object_get(json_array_get(devices, i), "host"));
        const char *gpu = json_string_value(json_object_get(json_array_get(devices, i), "name"));
        if (gpu && !fc_run_add_rank(run, (int64_t)i, 0, host ? host : "", gpu, run->origin, error))
            return false;
    }
    fc_run_set_release(run, json_integer_value(json_object_get(root, "nccl_version")));
    for (size_t i = 0; i < json_array_size(results); i++) {
        g_autoptr(FcSettings) fields = fc_settings_new();
        add_json_fields(fields, root, run->origin);
        add_json_fields(fields, json_array_get(results, i), run->origin);
        if (!fc_run_add_output_row(run, fields, run->origin, warnings, error))
            return false;
    }
    return true;
}

/* Sets a field for each named group that matched something. */
static bool match_fields(const GRegex *pattern, const char *line, const char *const *names, FcSettings *fields,
                         FcOrigin origin)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, line, 0, &match))
        return false;
    for (; *names; names++) {
        g_autofree char *value = g_match_info_fetch_named(match, *names);
        if (value && *value)
            fc_settings_set(fields, *names, value, origin);
    }
    return true;
}

FcRunOutput *fc_run_output_new(void)
{
    FcRunOutput *text = g_new(FcRunOutput, 1);
    *text = (FcRunOutput){
        .title = g_regex_new(
            "fabricast run:\\s+(?<collective>\\w+),\\s+(?<ranks>\\d+)\\s+ranks?\\s+on\\s+(?<nodes>\\d+)\\s",
            G_REGEX_CASELESS, 0, NULL),
        .remark = g_regex_new("No prediction:\\s+(?<no_prediction>.*\\S)", G_REGEX_CASELESS, 0, NULL),
        .row = g_regex_new(
            "(?<!\\d)(?<moved_bytes>\\d+)\\s+\\d+\\s+[a-z]\\w+\\s+[a-z]+\\s+-?\\d+\\s+(?<time_us>\\S+)\\s+\\S+"
            "\\s+\\S+"
            "\\s+(?:(?<wrong>[1-9]\\d*)|\\S+)(?:\\s+\\S+){3}\\s+(?:(?<wrong>[1-9]\\d*)|\\S+)\\s+(?:(?<emulated>"
            "emulated)|\\S+)"
            "\\s+(?<algo>\\w+)\\s+(?<proto>\\w+)\\s+(?<channels>\\d+)(?:\\s+(?!balanced)(?<order>[a-z]+)\\b(?!="
            "))?"
            "(?:\\s+chunk=(?<chunk_bytes>\\S+))?(?:\\s+(?<balanced>balanced))?"
            "(?:\\s+blocks=(?<most_thread_blocks>\\S+))?(?:\\s+(?<levels>[a-z]+=\\S+))?",
            G_REGEX_CASELESS | G_REGEX_DUPNAMES, 0, NULL),
    };
    return text;
}

void fc_run_output_free(FcRunOutput *text)
{
    g_regex_unref(text->title);
    g_regex_unref(text->remark);
    g_regex_unref(text->row);
    g_free(text);
}

FcSettings *fc_run_output_heading(const FcRunOutput *text, const char *line, FcOrigin origin)
{
    static const char *const names[] = {"collective", "ranks", "nodes", NULL};
    if (!strstr(line, "run:") && !strstr(line, "RUN:"))
        return NULL;
    g_autoptr(FcSettings) heading = fc_settings_new();
    return match_fields(text->title, line, names, heading, origin) ? g_steal_pointer(&heading) : NULL;
}

bool fc_run_output_read(const FcRunOutput *text, const char *line, FcSettings *heading, FcRun *run,
                        FcOrigin origin, FcWarnings *warnings, GError **error)
{
    static const char *const names[] = {
        "moved_bytes", "time_us",     "wrong",    "emulated",           "algo",   "proto", "channels",
        "order",       "chunk_bytes", "balanced", "most_thread_blocks", "levels", NULL};
    g_autoptr(FcSettings) fields = fc_settings_new();
    match_fields(text->remark, line, FC_NAMES("no_prediction"), heading, origin);
    FcRowText cut;
    if (!match_fields(text->row, line, names, fields, origin)) {
        if (fc_row_text_start(line, &cut))
            fc_warn_at(warnings, origin, "the row of %" PRId64 " bytes is left out: it is not whole",
                       cut.bytes);
        return true;
    }
    for (const char *const *flag = FC_NAMES("emulated", "balanced"); *flag; flag++)
        fc_settings_set(fields, *flag, fc_settings_find(fields, *flag) ? "true" : "false", origin);
    fc_settings_overlay(fields, heading);
    return fc_run_add_output_row(run, fields, origin, warnings, error);
}
