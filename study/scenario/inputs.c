#include "study/scenario/inputs.h"

#include "base/file.h"
#include "base/output_guard.h"
#include "base/scan.h"

/* A folder stands for its files too. */
static bool declare_input(const char *path, GError **error)
{
    g_autoptr(GPtrArray) entries = fc_folder_entries(path, NULL);
    for (int32_t i = 0; entries && i < FC_LEN(entries); i++)
        if (!fc_output_guard_read(entries->pdata[i], error))
            return false;
    return fc_output_guard_read(path, error);
}

static bool declare_varied(const char *text, const char *option, GError **error)
{
    g_auto(FcVariedOption) axis = fc_varied_option_parse(text);
    for (char **value = axis.values; value && *value && strcmp(axis.option, option) == 0; value++)
        if (!declare_input(*value, error))
            return false;
    return true;
}

bool fc_declare_inputs(const FcSyntax *syntax, const FcOptions *options, GError **error)
{
    g_autoptr(GArray) known = fc_syntax_options(syntax);
    for (int32_t i = 0; i < FC_LEN(known); i++) {
        const FcOption *option = &FC_ITEMS(known, FcOption)[i];
        if (!option->value_name || !strstr(option->value_name, "FILE") ||
            g_strv_contains(fc_options_naming_output, option->name))
            continue;
        const char *path = fc_options_text(options, option->name);
        if (path && !declare_input(path, error))
            return false;
        for (int32_t axis = 0; axis < FC_LEN(options->axes); axis++)
            if (!declare_varied(options->axes->pdata[axis], option->name, error))
                return false;
    }
    return true;
}

/* NCCL writes its dumps and its log, and reads every other file that a variable names. */
bool fc_declare_variable_inputs(const FcSettings *variables, GError **error)
{
    for (int32_t i = 0; i < FC_LEN(variables); i++) {
        const FcSetting *variable = fc_settings_at(variables, i);
        if (fc_scan_finds("^NCCL_(?!DEBUG_|\\w*DUMP_)\\w+_(?:FILE|PLUGIN)$", variable->name) &&
            !fc_output_guard_read(variable->value, error))
            return false;
    }
    return true;
}
