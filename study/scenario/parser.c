#include "study/scenario/parser.h"

#include <argp.h>

#include "base/names.h"
#include "study/scenario/inputs.h"

enum {
    FIRST_LONG_KEY = 256 /* argp takes a smaller key for the letter of a short form */
};

typedef struct {
    FcOptions *options;
    const FcSyntax *syntax;
    const GArray *known; /* FcOption */
    int next_word;       /* the first that has not been taken */
    GError *failure;
} Parser;

bool fc_options_add_operand(FcOptions *options, const FcSyntax *syntax, const char *operand, GError **error)
{
    const char *interned = fc_intern_string(operand);
    if (syntax->takes_files)
        g_ptr_array_add(options->files, (gpointer)interned);
    else if (!options->operand)
        options->operand = interned;
    else if (syntax->takes_inventories)
        g_ptr_array_add(options->companions, (gpointer)interned);
    else
        return fc_fail(error, "%s takes one file, and got \"%s\" after \"%s\"; remove one", syntax->name,
                       operand, options->operand);
    return true;
}

static bool refuse_option(const FcSyntax *syntax, const GArray *known, const char *word, GError **error)
{
    g_autofree const char **names = FC_NEW(const char *, known->len + 1);
    for (int32_t i = 0; i < FC_LEN(known); i++)
        names[i] = FC_ITEMS(known, FcOption)[i].name;
    const char *start = word + strspn(word, "-");
    g_autofree char *name = g_strndup(start, strcspn(start, "="));
    const char *nearest = fc_names_nearest(names, name);
    if (nearest)
        fc_fail(error, "%s has no option %s; did you mean --%s?", syntax->name, word, nearest);
    else if (*syntax->name == '-')
        fc_fail(error, "%s cannot hold %s; if the command has such an option, give it outside", syntax->name,
                word);
    else
        fc_fail(error, "%s has no option %s; `fabricast %s --help` lists them", syntax->name, word,
                syntax->name);
    return fc_error_blame_option(error, name);
}

/* A flag of the cluster takes a value as its XML attribute does, so that a file's can be switched off. */
static bool store(FcOptions *options, const FcOption *option, const char *value, GError **error)
{
    const char *name = option->name;
    if (!option->value_name && value && !fc_option_describes_cluster(name))
        return fc_fail(error, "--%s takes no value; write it alone or leave it out", name);
    if (!option->value_name)
        return fc_options_store(options, name, value ? value : "true", error);
    if (!value || !*value)
        return fc_fail(error, "--%s is empty; give it a value or leave it out", name);
    const bool is_changed = strcmp(fc_settings_text(options->settings, name, value), value) != 0;
    if (is_changed && strcmp(name, "profile") == 0)
        return fc_fail(error, "--profile is given twice; join the files, or add single values with --set");
    if (is_changed && strcmp(name, "cluster") == 0)
        return fc_fail(error,
                       "--cluster is given twice; keep one, or give the folder that holds the inventories");
    return fc_options_store(options, name, value, error);
}

static bool take_value(FcOptions *options, const FcOption *option, const char *value, GError **error)
{
    return store(options, option, value, error) || fc_error_blame_option(error, option->name);
}

/* The option that "-b", "--sizes" or "--sizes=1M" names in full, or NULL. An abbreviation names none, since its
 * meaning would change when options are added. */
static const FcOption *option_in(const GArray *known, const char *word)
{
    const size_t length = strcspn(word, "=");
    for (const FcOption *option = FC_ITEMS(known, FcOption); option < FC_ITEMS(known, FcOption) + known->len;
         option++)
        if (g_str_has_prefix(word, "--")
                ? strlen(option->name) == length - 2 && g_str_has_prefix(word + 2, option->name)
                : option->letter && word[1] == option->letter)
            return option;
    return NULL;
}

bool fc_options_set(FcOptions *options, const FcSyntax *syntax, const char *name, const char *value,
                    GError **error)
{
    g_autoptr(GArray) known = fc_syntax_options(syntax);
    g_autofree char *word = g_strconcat("--", name, NULL);
    const FcOption *option = strchr(name, '=') ? NULL : option_in(known, word);
    if (!option)
        return refuse_option(syntax, known, word, error);
    if (!option->value_name && !fc_option_describes_cluster(name) && g_strcmp0(value, "false") == 0) {
        fc_settings_remove(options->settings, name);
        return true;
    }
    return take_value(options, option, !option->value_name && g_strcmp0(value, "true") == 0 ? NULL : value,
                      error);
}

static bool take_word(Parser *parser, int key, const char *value, const struct argp_state *state)
{
    const char *word = state->argv[parser->next_word];
    const bool is_operand = key == ARGP_KEY_ARG && (*value != '-' || state->quoted);
    if (is_operand)
        return fc_options_add_operand(parser->options, parser->syntax, value, &parser->failure);
    const FcOption *option = option_in(parser->known, word);
    if (!option)
        return refuse_option(parser->syntax, parser->known, word, &parser->failure);
    if (key == ARGP_KEY_ERROR)
        return fc_fail(&parser->failure, "Missing argument for %s; give it a value", word);
    return take_value(parser->options, option, value, &parser->failure);
}

static error_t on_key(int key, char *value, struct argp_state *state)
{
    Parser *parser = state->input;
    const bool is_option = key > 0 && key < FIRST_LONG_KEY + FC_LEN(parser->known);
    if (parser->failure || !(is_option || key == ARGP_KEY_ARG || key == ARGP_KEY_ERROR))
        return ARGP_ERR_UNKNOWN;
    const bool ok = take_word(parser, key, value, state);
    parser->next_word = state->next;
    return ok ? 0 : EINVAL;
}

/* argp is getopt_long without its global state, which a library must leave alone. Flags are declared with an
 * optional value, so that one that is given can be taken or refused by name. */
bool fc_options_parse(FcOptions *options, const FcSyntax *syntax, const char *const *words, GError **error)
{
    g_autoptr(GArray) known = fc_syntax_options(syntax);
    g_autofree struct argp_option *entries = FC_NEW(struct argp_option, known->len + 1);
    for (int32_t i = 0; i < FC_LEN(known); i++) {
        const FcOption *option = &FC_ITEMS(known, FcOption)[i];
        entries[i] = (struct argp_option){option->name, option->letter ? option->letter : FIRST_LONG_KEY + i,
                                          "VALUE", .flags = option->value_name ? 0 : OPTION_ARG_OPTIONAL};
    }
    const int count = (int)g_strv_length((char **)words);
    g_autofree const char **line = FC_NEW(const char *, count + 2);
    line[0] = syntax->name;
    memcpy(line + 1, words, (size_t)count * sizeof *words);
    Parser parser = {options, syntax, known, .next_word = 1};
    (void)argp_parse(&(struct argp){entries, .parser = on_key}, count + 1, (char **)line,
                     ARGP_SILENT | ARGP_IN_ORDER, NULL, &parser);
    if (!parser.failure)
        return true;
    g_autoptr(GError) failure = parser.failure;
    if (*syntax->name != '-' && (g_strv_contains(words, "--help") || g_strv_contains(words, "-h")))
        return fc_options_store(options, "help", "true", error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool fc_options_parse_text(FcOptions *options, const FcSyntax *syntax, const char *text, GError **error)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, NULL))
        return fc_fail(error, "%s \"%s\" cannot be split into words; close its quotes", syntax->name, text);
    return fc_options_parse(options, syntax, (const char *const *)words, error) &&
           fc_declare_inputs(syntax, options, error);
}
