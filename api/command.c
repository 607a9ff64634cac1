#include "api/command.h"

#include "base/input.h"
#include "base/output_guard.h"
#include "study/scenario/inputs.h"

static bool declare_outputs(const FcCommand *command, const FcOptions *options, GError **error)
{
    for (const char *const *option = fc_options_naming_output; *option; option++)
        if (fc_options_have(options, *option) &&
            !fc_output_guard_declare(*option, fc_options_text(options, *option), error))
            return false;
    if (!command->keeps_plot_sources || !fc_options_have(options, "plot"))
        return true;
    g_autofree char *script = g_strconcat(fc_options_text(options, "plot"), ".gp", NULL);
    g_autofree char *data = g_strconcat(fc_options_text(options, "plot"), ".dat", NULL);
    return fc_output_guard_declare("plot", script, error) && fc_output_guard_declare("plot", data, error);
}

void fc_command_answer(const FcCommand *command, const FcOptions *options, FcReport *report, GError **error)
{
    if (fc_options_have(options, "json") && fc_options_have(options, "csv")) {
        fc_fail(error, "--json and --csv are two formats; keep one");
        return;
    }
    fc_output_guard_begin();
    if (fc_check_not_cancelled(error) && declare_outputs(command, options, error) &&
        fc_declare_inputs(&command->syntax, options, error))
        command->answer(options, report, error);
    fc_output_guard_end(error);
    if (*error)
        fc_input_note_if_cut_off(*error);
    /* Work that was cut short may have passed for a design or a schedule that cannot run, so no other outcome
     * is believed. */
    if (!fc_check_not_cancelled(NULL)) {
        g_clear_error(error);
        g_ptr_array_set_size(report->warnings, 0);
        fc_check_not_cancelled(error);
    }
}
