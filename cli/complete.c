/* Completion for a shell. */
#include "cli/help.h"
#include "planner/planner.h"
#include "topologies/spec_open.h"

static void offer(GString *text, const char *start, const char *prefix, const char *name)
{
    g_autofree char *word = g_strconcat(prefix, name, NULL);
    if (g_str_has_prefix(word, start))
        g_string_append_printf(text, "%s\n", word);
}

static void offer_all(GString *text, const char *start, const char *const *names)
{
    for (; *names; names++)
        offer(text, start, "", *names);
}

static void offer_clusters(GString *text, const char *start)
{
    g_auto(GStrv) names = fc_spec_ready_names();
    offer_all(text, start, (const char *const *)names);
}

/* The choices that a help text lists as "a, b or c". */
static void offer_listed(GString *text, const char *start, const char *help)
{
    g_autoptr(GRegex) list = g_regex_new("([a-z-]+, )*[a-z-]+(,? or [a-z-]{2,}|(?= or a ))", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(list, help, 0, &match))
        return;
    g_autofree char *choices = g_match_info_fetch(match, 0);
    g_auto(GStrv) names = g_regex_split_simple(",? or |, ", choices, 0, 0);
    offer_all(text, start, (const char *const *)names);
}

static void offer_values(GString *text, const char *start, const FcOption *about)
{
    const char *option = about->name;
    const struct {
        const char *option;
        const char *const *names;
    } lists[] = {{"collective", fc_collective_names},
                 {"algo", fc_algorithm_names()},
                 {"proto", fc_protocol_names},
                 {"engine", fc_engine_names},
                 {"fault", fc_fault_names}};
    static const struct {
        const char *option;
        FcPartKind kind;
    } parts[] = {
        {"node", FC_PART_NODE}, {"gpu", FC_PART_GPU}, {"nic", FC_PART_NIC}, {"switch", FC_PART_SWITCH}};
    for (int32_t i = 0; i < FC_COUNT(lists); i++)
        if (strcmp(option, lists[i].option) == 0)
            offer_all(text, start, lists[i].names);
    g_autoptr(FcModel) model = fc_model_new(NULL, NULL);
    for (int32_t i = 0; i < FC_COUNT(parts); i++) {
        g_autofree const char **names =
            strcmp(option, parts[i].option) == 0 ? fc_model_names(model, parts[i].kind) : NULL;
        if (names)
            offer_all(text, start, names);
    }
    if (g_strv_contains(FC_NAMES("KIND", "HOW", "WHAT"), about->value_name))
        offer_listed(text, start, about->help);
    if (strcmp(option, "algo") == 0)
        offer_all(text, start, FC_NAMES("nccl", "best"));
    if (strcmp(option, "cluster") == 0 || strcmp(option, "against") == 0 || strcmp(option, "design") == 0)
        offer_clusters(text, start);
}

void fc_help_complete(GString *text, char *const *words)
{
    const guint count = g_strv_length((char **)words);
    const char *start = count > 0 ? words[count - 1] : "";
    const FcCommand *command = count > 1 ? fc_command_named(words[0], NULL) : NULL;
    if (!command) {
        for (const FcCommand *const *each = fc_commands; *each; each++)
            offer(text, start, "", (*each)->name);
        if (*start)
            offer_all(text, start, FC_NAMES("--help", "--version"));
        return;
    }
    g_autoptr(GArray) options = fc_command_options(command);
    /* Bash splits "--option=value" at the sign. */
    const char *before = words[count - (count > 2 && strcmp(words[count - 2], "=") == 0 ? 3 : 2)];
    start += strcmp(start, "=") == 0;
    for (const FcOption *option = FC_ITEMS(options, FcOption);
         option < FC_ITEMS(options, FcOption) + options->len; option++) {
        if (option->value_name && g_str_has_prefix(before, "--") && strcmp(before + 2, option->name) == 0) {
            offer_values(g_string_truncate(text, 0), start, option);
            return;
        }
        if (*start == '-')
            offer(text, start, "--", option->name);
    }
    if (*start && g_str_has_prefix(command->operand_name, "[CLUSTER"))
        offer_clusters(text, start);
}
