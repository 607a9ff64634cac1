/* The file that nccl-tests' -J option writes, or several of them end to end. */
#include "base/json.h"
#include "validate/readers/formats.h"
#include "validate/readers/run_output.h"

static bool starts_json(const char *line)
{
    line += strspn(line, " \t");
    const char *next = *line == '{' ? line + 1 + strspn(line + 1, " \t") : NULL;
    return next && (!*next || *next == '"');
}

static int64_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void read_modes(FcRun *run, const json_t *root)
{
    const json_t *arguments = json_object_get(root, "args");
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 1; i < json_array_size(arguments); i++)
        if (json_is_string(json_array_get(arguments, i)))
            g_string_append_printf(line, " %s", json_string_value(json_array_get(arguments, i)));
    fc_modes_read_arguments(&run->modes, line->str);
    run->modes.has_command = json_array_size(arguments) > 0;
    fc_modes_read_json(&run->modes, json_object_get(root, "config"));
}

static bool read_header(FcRun *run, const json_t *root, GError **error)
{
    const char *program = json_string_value(json_array_get(json_object_get(root, "args"), 0));
    run->program = program ? fc_program_in(program) : NULL;
    fc_run_set_release(run, integer_at(root, "nccl_version"));
    const json_t *variables = json_object_get(root, "env");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *text = json_string_value(json_array_get(variables, i));
        g_auto(GStrv) pair = g_strsplit(text ? text : "", "=", 2);
        if (g_strv_length(pair) == 2)
            fc_run_keep_variable(run->variables, pair[0], pair[1], run->origin);
    }
    const json_t *config = json_object_get(root, "config");
    run->gpus_per_thread = (int32_t)CLAMP(integer_at(config, "ngpus"), 0, INT32_MAX);
    read_modes(run, root);

    /* The list has only the first GPU of each process. */
    const json_t *devices = json_object_get(config, "devices");
    const int64_t threads = CLAMP(integer_at(config, "nthreads"), 1, 64);
    const int64_t gpus = threads * CLAMP(run->gpus_per_thread, 1, 64);
    const int64_t each = integer_at(json_array_get(devices, 1), "rank") == 1 ? 1 : gpus;
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        for (int64_t gpu = 0; gpu < each; gpu++)
            if (!fc_run_add_rank(run, (int64_t)i * each + gpu, integer_at(device, "group"),
                                 fc_json_text_at(device, "hostname"), fc_json_text_at(device, "device_info"),
                                 run->origin, error))
                return false;
    }
    return true;
}

static bool read_result(FcRun *run, const json_t *result, size_t index, GError **error)
{
    const json_t *in_place = json_object_get(result, "in_place");
    const json_t *half = json_object_get(result, "out_of_place");
    half = json_is_object(half) ? half : in_place;
    const json_t *time = json_object_get(half, "time");
    time = time ? time : json_object_get(half, "cpu_time");
    fc_modes_read_json(&run->modes, half);
    if (!json_is_integer(json_object_get(result, "size")) || !json_is_number(time))
        return fc_fail_at(error, run->origin, "result %zu has no whole \"size\" or no \"time\"; remove it",
                          index + 1);
    const int64_t bytes = integer_at(result, "size");
    const int64_t count = integer_at(result, "count");
    const int32_t type_bytes = fc_type_bytes(fc_json_text_at(result, "type"));
    const char *root = fc_json_text_at(result, "root");
    const json_t *wrong = json_object_get(half, "nwrong");
    const json_t *wrong_in_place = json_object_get(in_place, "nwrong");
    const FcClues clues = {
        .algbw_gbs = json_number_value(json_object_get(half, "alg_bw")),
        .busbw_gbs = json_number_value(json_object_get(half, "bus_bw")),
        .blocks = count > 0 && type_bytes > 0 ? bytes / count / type_bytes : 0,
        .reduces = fc_is_reduction(fc_json_text_at(result, "redop")),
        .has_root = *root && !strchr(root, '-'),
        .is_out_of_place_checked = json_is_number(wrong),
        .is_in_place_checked = json_is_number(wrong_in_place),
        .is_in_place_unchecked = json_is_null(wrong_in_place),
    };
    run->has_wrong_results |= json_number_value(wrong) > 0 || json_number_value(wrong_in_place) > 0;
    return fc_run_add_row(run, bytes, json_number_value(time), &clues, run->origin, error);
}

static bool read_run(json_t *root, FcOrigin origin, GPtrArray *runs, FcWarnings *warnings, GError **error)
{
    const json_t *results = json_object_get(root, "results");
    const bool is_own = json_object_get(root, "transport") != NULL;
    if (is_own && integer_at(root, "format") != 1)
        return fc_fail_at(error, origin,
                          "this run's format is not 1; read it with the fabricast that wrote it");
    if (!json_is_array(results) || (!is_own && !json_object_get(root, "config")))
        return fc_fail_at(error, origin,
                          "this JSON has no \"config\" and \"results\"; give what nccl-tests' -J or `fabricast "
                          "run --json` writes");
    FcRun *run = fc_run_new(origin);
    g_ptr_array_add(runs, run);
    if (is_own)
        return fc_run_read_output_json(run, root, warnings, error);
    bool ok = read_header(run, root, error);
    for (size_t i = 0; ok && i < json_array_size(results); i++)
        ok = read_result(run, json_array_get(results, i), i, error);
    return ok;
}

/* A job that is killed leaves the file open in mid-list. Closes it after its last whole result, if it has one.
 */
static json_t *salvage(const char *text)
{
    const char *end = NULL;
    int64_t depth = 0;
    bool is_quoted = false;
    const char *list = strstr(text, "\"results\"");
    for (const char *at = list; at && *at && depth >= 0; at++) {
        if (is_quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && (*at == '{' || *at == '['))
            depth++;
        else if (!is_quoted && (*at == '}' || *at == ']') && --depth <= 1)
            end = depth == 1 ? at + 1 : end;
        if (depth == 0 && end)
            break;
    }
    if (!end)
        return NULL;
    g_autofree char *closed = g_strdup_printf("%.*s]}", (int)(end - text), text);
    return json_loads(closed, 0, NULL);
}

static bool read_json(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error)
{
    FcOrigin origin = lines->origin;
    g_autoptr(GString) whole = g_string_new(NULL);
    for (const char *line = lines->line; line; line = fc_lines_next(lines)) {
        g_string_append_printf(whole, "%s%s", whole->len ? "\n" : "", line);
        if (whole->len > FC_LONGEST_VALUE_BYTES)
            return fc_fail_at(error, origin,
                              "the JSON is past the limit of 16 MiB; give the printed output instead");
    }
    if (!fc_json_check_limits(whole->str, origin, error))
        return false;
    for (const char *text = g_strchomp(whole->str); *text;) {
        json_error_t problem;
        json_auto_t *root = json_loads(text, JSON_DISABLE_EOF_CHECK, &problem);
        const bool is_cut = !root && (size_t)problem.position >= strlen(text);
        if (is_cut && (root = salvage(text)))
            fc_warn_at(warnings, origin, "the run was cut short; its whole results are used");
        if (!root)
            return fc_fail_at(error, fc_origin(origin.file, origin.line + MAX(problem.line, 1) - 1),
                              "this is not valid JSON: %s; give the file as nccl-tests wrote it", problem.text);
        if (!read_run(root, origin, runs, warnings, error) || !fc_runs_check_count(runs, origin, error))
            return false;
        const char *end = is_cut ? text + strlen(text) : text + problem.position;
        for (end += strspn(end, " \t\n"); text < end; text++)
            origin.line += *text == '\n';
    }
    return true;
}

const FcResultFormat fc_results_json = {.recognises = starts_json, .read = read_json};
