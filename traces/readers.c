#include "base/file.h"
#include "traces/formats/formats.h"

/* In the order in which they are tried. */
static const FcTraceFormat *const formats[] = {
    &fc_format_kineto,
    &fc_format_text,
    &fc_format_nccl_log, /* before SimAI's, whose first word a log may share */
    &fc_format_simai,
    &fc_format_aicb_csv,
    &fc_format_chakra, /* last, since it has no mark of its own */
    NULL,
};

bool fc_trace_is_one_file(const char *const *paths, GError **error)
{
    return !paths[1] ||
           fc_fail_at(error, fc_origin(paths[1], 0),
                      "this and %s are each a whole workload; give one of them, not the folder", paths[0]);
}

/* The file itself, or a folder's entries that are not hidden. */
static GPtrArray *list_files(const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fc_folder_entries(path, error);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(path));
    return paths;
}

/* `format` becomes NULL where none recognises the file. */
static bool find_format(const char *path, const FcTraceFormat **format, GError **error)
{
    *format = NULL;
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    /* A file is opened once to find its format and again to be read, which a pipe does not allow. */
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fc_fail_at(error, fc_origin(path, 0), "this is not a plain file; save the trace to one");
    g_autoptr(FcInput) input = fc_input_open(path, error);
    FcBytes head;
    if (!input || !fc_input_peek(input, &head, error))
        return false;
    if (head.length == 0)
        return fc_fail_at(error, fc_origin(path, 0), "the file is empty; record it again, or remove it");
    for (const FcTraceFormat *const *row = formats; *row && !*format; row++)
        if ((*row)->recognises(head))
            *format = *row;
    return true;
}

static void fail_unknown(const char *path, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const FcTraceFormat *const *row = formats; *row; row++)
        g_string_append_printf(names, "%s%s", row == formats ? "" : ", ", (*row)->name);
    fc_fail_at(error, fc_origin(path, 0), "%s; give one of: %s",
               g_file_test(path, G_FILE_TEST_IS_DIR) ? "no file in this folder is a trace"
                                                     : "this is not a trace of a known format",
               names->str);
}

/* A reader that uses a file beside its traces says so in a warning about that file. */
static void warn_left_out(const char *path, FcWarnings *warnings)
{
    for (int32_t i = 0; i < FC_LEN(warnings); i++)
        if (g_strcmp0(fc_warning_at(warnings, i)->origin.file, path) == 0 &&
            fc_warning_at(warnings, i)->origin.line == 0)
            return;
    fc_warn_at(warnings, fc_origin(path, 0), "not a trace of a known format, so it is left out");
}

FcWorkload *fc_trace_read(const char *path, const FcTraceOptions *options, FcWarnings *warnings, GError **error)
{
    g_autoptr(GPtrArray) files = list_files(path, error);
    if (!files)
        return NULL;
    g_autoptr(GPtrArray) traces = g_ptr_array_new();
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    const FcTraceFormat *chosen = NULL;
    for (int32_t i = 0; i < FC_LEN(files); i++) {
        char *file = files->pdata[i];
        const FcTraceFormat *format = NULL;
        if (!find_format(file, &format, error))
            return NULL;
        if (!format) {
            g_ptr_array_add(others, file);
            continue;
        }
        if (chosen && format != chosen) {
            fc_fail_at(error, fc_origin(file, 0),
                       "its format (%s) is not that of %s (%s); keep one job a folder", format->name,
                       (const char *)traces->pdata[0], chosen->name);
            return NULL;
        }
        chosen = format;
        g_ptr_array_add(traces, file);
    }
    if (!chosen) {
        fail_unknown(path, error);
        return NULL;
    }
    g_ptr_array_add(traces, NULL);
    FcWorkload *workload = chosen->read((const char *const *)traces->pdata, options, warnings, error);
    for (int32_t i = 0; i < FC_LEN(others); i++)
        warn_left_out(others->pdata[i], warnings);
    if (workload && FC_LEN(files) > 1) {
        g_free(workload->name);
        workload->name = g_path_get_basename(path);
    }
    return workload;
}
