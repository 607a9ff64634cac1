#include "traces/formats/formats.h"

#include "base/file.h"

static GPtrArray *list_files(const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fc_folder_entries(path, error);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(path));
    return paths;
}

FcTraceFiles *fc_trace_files_new(const char *path, const FcTraceFormat *const *formats, GError **error)
{
    GPtrArray *paths = list_files(path, error);
    if (!paths)
        return NULL;
    FcTraceFiles *files = g_new(FcTraceFiles, 1);
    *files = (FcTraceFiles){formats, paths, .traces = g_ptr_array_new_with_free_func(g_free),
                            .others = g_ptr_array_new_with_free_func(g_free)};
    return files;
}

void fc_trace_files_free(FcTraceFiles *files)
{
    fc_input_close(files->input);
    g_ptr_array_unref(files->paths);
    g_ptr_array_unref(files->traces);
    g_ptr_array_unref(files->others);
    g_clear_error(&files->failure);
    g_free(files);
}

/* Opens the file. `format` stays NULL where none recognises it. */
static bool open_file(FcTraceFiles *files, const char *path, const FcTraceFormat **format, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    /* A pipe that lies in a folder of traces could keep the reader waiting for ever. */
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fc_fail_at(error, fc_origin(path, 0), "this is not a plain file; save the trace to one");
    files->input = fc_input_open(path, error);
    FcBytes head;
    if (!files->input || !fc_input_peek(files->input, &head, error))
        return false;
    if (head.length == 0)
        return fc_fail_at(error, fc_origin(path, 0), "the file is empty; record it again, or remove it");
    for (const FcTraceFormat *const *row = files->formats; *row && !*format; row++)
        if ((*row)->recognises(head))
            *format = *row;
    return true;
}

bool fc_trace_files_next(FcTraceFiles *files)
{
    for (;;) {
        g_clear_pointer(&files->input, fc_input_close);
        if (files->failure || files->visited == FC_LEN(files->paths))
            return false;
        const char *path = files->paths->pdata[files->visited++];
        const FcTraceFormat *format = NULL;
        if (!open_file(files, path, &format, &files->failure))
            return false;
        if (!format) {
            g_ptr_array_add(files->others, g_strdup(path));
            continue;
        }
        if (files->format && format != files->format)
            return fc_fail_at(&files->failure, fc_origin(path, 0),
                              "its format (%s) is not that of %s (%s); keep one job a folder", format->name,
                              (const char *)files->traces->pdata[0], files->format->name);
        files->format = format;
        g_ptr_array_add(files->traces, g_strdup(path));
        return true;
    }
}

bool fc_trace_files_finish(FcTraceFiles *files, GError **error)
{
    while (fc_trace_files_next(files))
        continue;
    if (!files->failure)
        return true;
    g_propagate_error(error, g_error_copy(files->failure));
    return false;
}
