/* One run of a command, and the pieces of its JSON. */
#include <math.h>

#include "cli/command.h"

FcInvocation fc_invocation_new(void)
{
    return (FcInvocation){
        .companions = g_ptr_array_new(),
        .files = g_ptr_array_new(),
        .options = fc_settings_new(),
        .faults = g_ptr_array_new_with_free_func(g_free),
        .jobs = g_ptr_array_new_with_free_func(g_free),
        .axes = g_ptr_array_new_with_free_func(g_free),
        .designs = g_ptr_array_new_with_free_func(g_free),
        .mixes = g_ptr_array_new_with_free_func(g_free),
        .command_line = g_string_new(NULL),
        .parameters = fc_settings_new(),
        .variables = fc_settings_new(),
        .warnings = fc_warnings_new(),
        .text = g_string_new(NULL),
        .json = json_object(),
    };
}

void fc_invocation_overlay(FcInvocation *invocation, const FcInvocation *other)
{
    invocation->operand = other->operand ? other->operand : invocation->operand;
    g_ptr_array_extend(invocation->companions, other->companions, NULL, NULL);
    fc_settings_overlay(invocation->options, other->options);
    fc_settings_overlay(invocation->parameters, other->parameters);
    fc_settings_overlay(invocation->variables, other->variables);
    g_ptr_array_extend(invocation->faults, other->faults, fc_copy_text, NULL);
    g_ptr_array_extend(invocation->jobs, other->jobs, fc_copy_text, NULL);
}

void fc_invocation_clear(FcInvocation *invocation)
{
    g_ptr_array_unref(invocation->companions);
    g_ptr_array_unref(invocation->files);
    g_ptr_array_unref(invocation->options);
    g_ptr_array_unref(invocation->faults);
    g_ptr_array_unref(invocation->jobs);
    g_ptr_array_unref(invocation->axes);
    g_ptr_array_unref(invocation->designs);
    g_ptr_array_unref(invocation->mixes);
    g_string_free(invocation->command_line, TRUE);
    g_ptr_array_unref(invocation->parameters);
    g_ptr_array_unref(invocation->variables);
    g_ptr_array_unref(invocation->warnings);
    g_string_free(invocation->text, TRUE);
    json_decref(invocation->json);
}

json_t *fc_json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *fc_json_texts(const GPtrArray *texts)
{
    json_t *list = json_array();
    for (int32_t i = 0; i < FC_LEN(texts); i++)
        json_array_append_new(list, fc_json_text(texts->pdata[i]));
    return list;
}

json_t *fc_json_real_if(bool is_known, double value)
{
    return is_known && isfinite(value) ? json_real(value) : json_null();
}

json_t *fc_json_warnings(const FcWarnings *warnings)
{
    json_t *list = json_array();
    for (int32_t i = 0; i < FC_LEN(warnings); i++)
        json_array_append_new(list, fc_json_text(fc_warning_at(warnings, i)->text));
    return list;
}
