#include "tests/support.h"

#include <glib/gstdio.h>
#include <sys/wait.h>

typedef struct {
    void *memory;
    GDestroyNotify release;
} Kept;

/* Each test runs in a process of its own. */
static GArray *kept;
static char *scratch_folder;
static const char *seed_folder;

#define FORMATTED(format)                                                                                      \
    va_list arguments;                                                                                         \
    va_start(arguments, format);                                                                               \
    const char *text = keep(g_strdup_vprintf(format, arguments), g_free);                                      \
    va_end(arguments)

void *keep(void *memory, GDestroyNotify release)
{
    if (!kept)
        kept = FC_ARRAY_OF(Kept);
    const Kept item = {memory, release};
    g_array_append_val(kept, item);
    return memory;
}

void release_kept(void)
{
    for (int32_t i = kept ? FC_LEN(kept) - 1 : -1; i >= 0; i--)
        g_array_index(kept, Kept, i).release(g_array_index(kept, Kept, i).memory);
    g_clear_pointer(&kept, g_array_unref);
    scratch_folder = NULL;
}

void check_near(double value, double expected, double tolerance, const char *what, const char *file,
                int32_t line)
{
    ck_assert_msg(fabs(value - expected) <= tolerance * fabs(expected),
                  "%s:%d: %s is %.10g, not %.10g within %g", file, line, what, value, expected, tolerance);
}

void check_mentions(const char *text, const char *part, const char *file, int32_t line)
{
    ck_assert_msg(text && strstr(text, part), "%s:%d: \"%.900s\" does not mention \"%s\"", file, line,
                  text ? text : "", part);
}

const char *text_of(const char *format, ...)
{
    FORMATTED(format);
    return text;
}

void begin_test(const char *need)
{
    seed_folder = need && g_str_has_prefix(need, SHARED) ? NULL : g_getenv("FABRICAST_SEEDS");
}

static void save_seed(const char *path)
{
    GStatBuf status;
    g_autofree char *bytes = NULL;
    gsize length = 0;
    if (!seed_folder || g_lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > 16 * FC_KIB || !g_file_get_contents(path, &bytes, &length, NULL))
        return;
    g_autofree char *name = g_compute_checksum_for_data(G_CHECKSUM_SHA1, (const guchar *)bytes, length);
    g_autofree char *seed = g_build_filename(seed_folder, name, NULL);
    (void)g_file_set_contents_full(seed, bytes, (gssize)length, G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

static void remove_path(gpointer path)
{
    save_seed(path);
    (void)g_remove(path);
    g_free(path);
}

const char *scratch_file(const char *name, const char *text)
{
    if (!scratch_folder)
        scratch_folder = keep(g_dir_make_tmp("fabricast-XXXXXX", NULL), remove_path);
    const char *path = keep(g_build_filename(scratch_folder, name, NULL), remove_path);
    /* Without flags, GLib writes over an existing file and leaves its longer tail. */
    if (text) {
        save_seed(path);
        (void)g_remove(path);
    }
    ck_assert(!text || g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
    return path;
}

const char *read_file(const char *path)
{
    char *text = NULL;
    ck_assert_msg(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", path);
    return keep(text, g_free);
}

const char *with_replaced(const char *text, const char *part, const char *replacement)
{
    GString *copy = g_string_new(text);
    ck_assert_msg(g_string_replace(copy, part, replacement, 1) == 1, "there is no \"%s\" to replace", part);
    return keep(g_string_free(copy, FALSE), g_free);
}

const GPtrArray *tsv_rows(const char *path)
{
    GPtrArray *rows =
        keep(g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev), (GDestroyNotify)g_ptr_array_unref);
    g_auto(GStrv) lines = g_strsplit(read_file(path), "\n", -1);
    for (char **line = lines + 1; *line; line++)
        if (**line)
            g_ptr_array_add(rows, g_strsplit(*line, "\t", -1));
    return rows;
}

const char *program_path(void)
{
    return g_getenv("FABRICAST") ? g_getenv("FABRICAST") : "build/fabricast";
}

const char *build_path(const char *name)
{
    return text_of("%s/%s", (const char *)keep(g_path_get_dirname(program_path()), g_free), name);
}

ShellRun shell_run(const char *format, ...)
{
    FORMATTED(format);
    const char *script = text_of("fabricast() { '%s' \"$@\"; }; %s", program_path(), text);
    char *out = NULL;
    char *err = NULL;
    int status = 0;
    ck_assert(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", (char *)script, NULL}, NULL, G_SPAWN_DEFAULT, NULL,
                           NULL, &out, &err, &status, NULL));
    return (ShellRun){WIFEXITED(status) ? WEXITSTATUS(status) : -1, keep(out, g_free), keep(err, g_free)};
}

static void json_free(gpointer json)
{
    json_decref(json);
}

json_t *shell_json(const char *format, ...)
{
    FORMATTED(format);
    const ShellRun run = shell_run("%s", text);
    ck_assert_msg(run.status == 0, "%s ended with %d: %.1500s", text, run.status, run.err);
    json_t *json = json_loads(run.out, 0, NULL);
    ck_assert_msg(json, "%s printed no JSON: %.500s", text, run.out);
    return keep(json, json_free);
}

static void invocation_free(gpointer invocation)
{
    fc_invocation_clear(invocation);
    g_free(invocation);
}

static FcInvocation *invoke(const FcCommand *command, const char *line, GError **error)
{
    g_auto(GStrv) words = NULL;
    ck_assert_msg(g_shell_parse_argv(line, NULL, &words, NULL), "cannot split %s", line);
    command = command ? command : fc_command_named(words[0], NULL);
    ck_assert_msg(command, "there is no command %s", words[0]);
    g_auto(FcContextScope) scope = fc_context_enter(keep(fc_context_new(), (GDestroyNotify)fc_context_free));
    FcInvocation *invocation = keep(g_new(FcInvocation, 1), invocation_free);
    *invocation = fc_invocation_new();
    fc_command_invoke(command, words + 1, invocation, error);
    return invocation;
}

json_t *answer(const char *format, ...)
{
    FORMATTED(format);
    g_autoptr(GError) error = NULL;
    const FcInvocation *invocation = invoke(NULL, text, &error);
    ck_assert_msg(!error, "%s: %s", text, error ? error->message : "");
    g_autoptr(GString) warnings = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(invocation->warnings); i++)
        g_string_append_printf(warnings, "%s\n", fc_warning_at(invocation->warnings, i)->text);
    json_object_set_new(invocation->json, "warnings", json_string(warnings->str));
    return invocation->json;
}

const char *refusal(const char *format, ...)
{
    FORMATTED(format);
    g_autoptr(GError) error = NULL;
    invoke(NULL, text, &error);
    ck_assert_msg(error && error->code == FC_ERROR_INPUT, "%s was not refused as bad input", text);
    return text_of("%s", error ? error->message : "");
}

json_t *field(json_t *root, const char *path)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);
    for (char **key = keys; *key; key++)
        root = json_is_array(root) ? json_array_get(root, g_ascii_strtoull(*key, NULL, 10))
                                   : json_object_get(root, *key);
    ck_assert_msg(root, "there is no field %s", path);
    return root;
}

double number(json_t *root, const char *path)
{
    ck_assert_msg(json_is_number(field(root, path)), "%s is not a number", path);
    return json_number_value(field(root, path));
}

const char *string(json_t *root, const char *path)
{
    ck_assert_msg(json_is_string(field(root, path)), "%s is not a string", path);
    return json_string_value(field(root, path));
}

double time_us(const char *format, ...)
{
    FORMATTED(format);
    return number(answer("sim %s", text), "results.0.time_us");
}

double busbw_gbs(const char *format, ...)
{
    FORMATTED(format);
    return number(answer("sim %s", text), "results.0.busbw_gbs");
}

double wire_busbw_gbs(const char *format, ...)
{
    FORMATTED(format);
    return busbw_gbs("--profile ideal --sizes 16G --algo ring --proto simple %s", text);
}

static bool only_parse(G_GNUC_UNUSED FcInvocation *invocation, G_GNUC_UNUSED GError **error)
{
    return true;
}

static void scenario_free(gpointer scenario)
{
    fc_scenario_clear(scenario);
    g_free(scenario);
}

const FcJob *job_with(const char *options, FcShortcuts shortcuts)
{
    const FcCommand parser = {
        "job", "", "", "", .takes_cluster = true, .options = (const FcOption[]){{0}}, .run = only_parse};
    g_autoptr(GError) error = NULL;
    FcInvocation *invocation = invoke(&parser, text_of("job %s", options), &error);
    FcScenario *scenario = keep(g_new0(FcScenario, 1), scenario_free);
    ck_assert_msg(!error && fc_scenario_open(scenario, invocation, NULL, &error), "%s: %s", options,
                  error ? error->message : "");
    if (shortcuts == FC_SHORTCUTS_ON)
        return scenario->job;
    FcScenario *derived = keep(g_new0(FcScenario, 1), scenario_free);
    ck_assert(fc_scenario_derive(derived, scenario->spec, &(FcChange){.shortcuts = shortcuts}, NULL, NULL));
    return derived->job;
}

const FcJob *job_of(const char *options)
{
    return job_with(options, FC_SHORTCUTS_ON);
}

FcPlanner *planner_of(const FcJob *job, FcCollective collective)
{
    return keep(fc_planner_new(job, collective), (GDestroyNotify)fc_planner_free);
}

const char *verdict_of(json_t *root)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(field(root, "verdict")); i++)
        text = text_of("%s%s\n", text, json_string_value(json_array_get(field(root, "verdict"), i)));
    return text;
}
