#include "cli/command.h"

#include "base/names.h"
#include "base/output_guard.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/outputs.h"
#include "topologies/spec.h"

typedef struct {
    FcInvocation *invocation;
    GArray *options; /* FcOption */
} Parser;

static gboolean take_option(const char *word, const char *value, gpointer data, GError **error)
{
    const Parser *parser = data;
    FcInvocation *invocation = parser->invocation;
    const char *name = word + 2;
    for (int32_t i = 0; word[1] != '-' && i < FC_LEN(parser->options); i++)
        if (g_array_index(parser->options, FcOption, i).letter == word[1])
            name = g_array_index(parser->options, FcOption, i).name;
    if (value && !*value)
        return fc_fail(error, "--%s is empty; give it a value or leave it out", name);
    const bool is_changed = value && strcmp(fc_settings_text(invocation->options, name, value), value) != 0;
    if (is_changed && strcmp(name, "profile") == 0)
        return fc_fail(error, "--profile is given twice; join the files, or add single values with --set");
    if (is_changed && strcmp(name, "cluster") == 0)
        return fc_fail(error,
                       "--cluster is given twice; keep one, or give the folder that holds the inventories");
    if (strcmp(name, "set") == 0)
        return fc_settings_assign(invocation->parameters, value, "write it like --set gpu.h100.copy_gbs=20",
                                  error);
    if (strcmp(name, "env") == 0)
        return fc_settings_assign(invocation->variables, value, "write it like --env NCCL_ALGO=Ring", error);
    const int32_t list = fc_names_find(FC_NAMES("fault", "job", "vary", "design", "mix"), name);
    GPtrArray *const lists[] = {invocation->faults, invocation->jobs, invocation->axes, invocation->designs,
                                invocation->mixes};
    if (list >= 0)
        g_ptr_array_add(lists[list], g_strdup(value));
    else
        fc_settings_set(invocation->options, name, value ? value : "true", FC_OPTION);
    return TRUE;
}

static bool names_flag(const char *word, const char *name)
{
    return g_str_has_prefix(word, "--") && g_str_has_prefix(word + 2, name) &&
           strchr("=", word[2 + strlen(name)]);
}

/* A flag of the cluster takes a value as its XML attribute does, so that a file's can be switched off. Those
 * are taken here, with a value or without, so that the last one stands. */
static bool take_flag(const Parser *parser, const char *word, bool *is_taken, GError **error)
{
    const char *value = strchr(word, '=');
    for (int32_t i = 0; i < FC_LEN(parser->options); i++) {
        const FcOption *flag = &g_array_index(parser->options, FcOption, i);
        if (flag->value_name || !names_flag(word, flag->name))
            continue;
        *is_taken |= fc_spec_find_option(fc_spec_options, flag->name) != NULL;
        if (*is_taken)
            fc_settings_set(parser->invocation->options, flag->name, value ? value + 1 : "true", FC_OPTION);
        else if (value)
            return fc_fail(error, "--%s takes no value; write it alone or leave it out", flag->name);
    }
    return true;
}

static bool takes_value(const Parser *parser, const char *word)
{
    for (int32_t i = 0; i < FC_LEN(parser->options); i++) {
        const FcOption *option = &g_array_index(parser->options, FcOption, i);
        if (g_str_has_prefix(word, "--") && strcmp(word + 2, option->name) == 0)
            return option->value_name != NULL;
    }
    return false;
}

/* GOption wants a program name first and "-b8" as two words, and would drop a flag's value. */
static GStrv prepare_words(const Parser *parser, char **words, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "fabricast");
    for (; *words; words++) {
        const char *word = *words;
        bool is_taken = false;
        if (takes_value(parser, word) && words[1]) {
            g_strv_builder_add_many(builder, word, *++words, NULL);
            continue;
        }
        if (!take_flag(parser, word, &is_taken, error))
            return NULL;
        if (is_taken)
            continue;
        const bool is_joined = word[0] == '-' && g_ascii_isalpha(word[1]) && g_ascii_isdigit(word[2]);
        if (is_joined)
            g_strv_builder_add(builder, (const char[]){'-', word[1], '\0'});
        g_strv_builder_add(builder, is_joined ? word + 2 : word);
    }
    return g_strv_builder_end(builder);
}

static bool refuse_option(const Parser *parser, const FcCommand *command, const char *word, GError **error)
{
    g_autofree const char **names = FC_NEW(const char *, parser->options->len + 1);
    for (int32_t i = 0; i < FC_LEN(parser->options); i++)
        names[i] = g_array_index(parser->options, FcOption, i).name;
    const char *start = word + strspn(word, "-");
    g_autofree char *name = g_strndup(start, strcspn(start, "="));
    const char *nearest = fc_names_nearest(names, name);
    if (!nearest && *command->name == '-')
        return fc_fail(error, "%s cannot hold %s; give it outside, for the whole command", command->name, word);
    if (nearest)
        return fc_fail(error, "%s has no option %s; did you mean --%s?", command->name, word, nearest);
    return fc_fail(error, "%s has no option %s; `fabricast %s --help` lists them", command->name, word,
                   command->name);
}

static bool parse(Parser *parser, GStrv *words, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    GOptionGroup *group = g_option_group_new("", "", "", parser, NULL);
    g_option_context_set_main_group(context, group);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_ignore_unknown_options(context, TRUE);
    for (int32_t i = 0; i < FC_LEN(parser->options); i++) {
        const FcOption *option = &g_array_index(parser->options, FcOption, i);
        /* The file name flag passes values on as bytes, whatever the locale. */
        const GOptionEntry entries[] = {
            {option->name, option->letter, option->value_name ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG,
             G_OPTION_ARG_CALLBACK, (gpointer)take_option, NULL, NULL},
            {0},
        };
        g_option_group_add_entries(group, entries);
    }
    g_autoptr(GError) failure = NULL;
    return g_option_context_parse_strv(context, words, &failure) ||
           fc_fail(error, "%s%s", failure->message, failure->domain == FC_ERROR ? "" : "; give it a value");
}

static void note_command_line(GString *line, const FcCommand *command, char **words)
{
    g_string_printf(line, "fabricast %s", command->name);
    for (; *words; words++) {
        g_autofree char *word = fc_shell_word(*words);
        g_string_append_printf(line, " %s", word);
    }
}

static bool read_words(const FcCommand *command, char **words, FcInvocation *invocation, GError **error)
{
    g_autoptr(GArray) options = fc_command_options(command);
    Parser parser = {invocation, options};
    note_command_line(invocation->command_line, command, words);
    g_auto(GStrv) rest = prepare_words(&parser, words, error);
    if (!rest || !parse(&parser, &rest, error))
        return false;
    if (fc_settings_find(invocation->options, "help"))
        return true;
    bool are_options_over = false;
    for (char **word = rest + 1; *word; word++) {
        if (!are_options_over && strcmp(*word, "--") == 0)
            are_options_over = true;
        else if (!are_options_over && **word == '-')
            return refuse_option(&parser, command, *word, error);
        else if (command->takes_files)
            g_ptr_array_add(invocation->files, (gpointer)fc_intern_string(*word));
        else if (invocation->operand && g_str_has_prefix(command->operand_name, "[CLUSTER"))
            g_ptr_array_add(invocation->companions, (gpointer)fc_intern_string(*word));
        else if (invocation->operand)
            return fc_fail(error, "%s takes one file, and got \"%s\" after \"%s\"; remove one", command->name,
                           *word, invocation->operand);
        else
            invocation->operand = fc_intern_string(*word);
    }
    const bool wants_json = fc_settings_find(invocation->options, "json");
    const bool wants_csv = fc_settings_find(invocation->options, "csv");
    if (wants_json && wants_csv)
        return fc_fail(error, "--json and --csv are two formats; keep one");
    invocation->format = wants_json ? FC_FORMAT_JSON : wants_csv ? FC_FORMAT_CSV : FC_FORMAT_TEXT;
    return true;
}

bool fc_command_invoke(const FcCommand *command, char **words, FcInvocation *invocation, GError **error)
{
    if (!read_words(command, words, invocation, error))
        return false;
    if (fc_settings_find(invocation->options, "help")) {
        fc_help_command(invocation->text, command);
        return true;
    }
    fc_output_guard_begin();
    const bool ok = fc_declare_outputs(command, invocation, error) &&
                    fc_declare_inputs(command, invocation, error) && command->run(invocation, error);
    return fc_output_guard_end(error) && ok;
}

bool fc_invocation_parse(FcInvocation *invocation, FcCommand shape, const char *text, GError **error)
{
    shape.operand_name = shape.summary = shape.examples = "";
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, NULL))
        return fc_fail(error, "%s \"%s\" cannot be split into words; close its quotes", shape.name, text);
    return read_words(&shape, words, invocation, error) && fc_declare_inputs(&shape, invocation, error);
}
