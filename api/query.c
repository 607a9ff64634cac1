/* Building a query, and asking it. */
#include "api/commands.h"
#include "api/result.h"
#include "base/progress.h"
#include "base/text.h"
#include "study/scenario/parser.h"

struct FabricastQuery {
    FcContext *building; /* holds the strings of the options and of the mistake */
    FcContext *asking;   /* is cleared after each answer */
    const FcCommand *command;
    FcOptions options;
    GString *command_line;
    GError *mistake;
    FabricastObserver observer;
    void *observer_data;
};

/* One answer under way. */
typedef struct {
    FabricastQuery *query;
    FabricastResult *result;
    FcContextScope client; /* the observer runs as the client's other code does */
} Asking;

const char *fabricast_version(void)
{
    return FABRICAST_VERSION;
}

FabricastQuery *fabricast_query_new(const char *command)
{
    FabricastQuery *query = g_new(FabricastQuery, 1);
    *query = (FabricastQuery){fc_context_new(), fc_context_new(), .options = fc_options_new(),
                              g_string_new("fabricast")};
    g_auto(FcContextScope) scope = fc_context_enter(query->building);
    query->command = fc_command_named(command ? command : "", &query->mistake);
    if (query->command)
        g_string_append_printf(query->command_line, " %s", query->command->syntax.name);
    return query;
}

void fabricast_query_free(FabricastQuery *query)
{
    if (!query)
        return;
    fc_options_clear(&query->options);
    g_string_free(query->command_line, TRUE);
    g_clear_error(&query->mistake);
    fc_context_free(query->building);
    fc_context_free(query->asking);
    g_free(query);
}

static void note_word(const FabricastQuery *query, const char *word)
{
    g_autofree char *quoted = fc_shell_word(word);
    g_string_append_printf(query->command_line, " %s", quoted);
}

bool fabricast_query_add_operand(FabricastQuery *query, const char *operand)
{
    g_auto(FcContextScope) scope = fc_context_enter(query->building);
    if (query->mistake)
        return false;
    note_word(query, operand ? operand : "");
    return fc_options_add_operand(&query->options, &query->command->syntax, operand ? operand : "",
                                  &query->mistake);
}

bool fabricast_query_set(FabricastQuery *query, const char *option, const char *value)
{
    g_auto(FcContextScope) scope = fc_context_enter(query->building);
    if (query->mistake ||
        !fc_options_set(&query->options, &query->command->syntax, option ? option : "", value, &query->mistake))
        return false;
    g_autofree char *word =
        g_strconcat("--", option, g_strcmp0(value, "true") == 0 || !value ? NULL : "=", value, NULL);
    if (fc_option_is_repeatable(option) || fc_options_have(&query->options, option))
        note_word(query, word);
    return true;
}

bool fabricast_query_parse(FabricastQuery *query, const char *const *words)
{
    g_auto(FcContextScope) scope = fc_context_enter(query->building);
    if (query->mistake)
        return false;
    for (const char *const *word = words; words && *word; word++)
        note_word(query, *word);
    return !words || fc_options_parse(&query->options, &query->command->syntax, words, &query->mistake);
}

const char *fabricast_query_get(const FabricastQuery *query, const char *option)
{
    return option ? fc_options_text(&query->options, option) : NULL;
}

void fabricast_query_cancel(FabricastQuery *query)
{
    atomic_store(&query->asking->is_cancelled, true);
}

void fabricast_query_progress(FabricastQuery *query, char *text, size_t room)
{
    if (room > 0)
        fc_meters_read(query->asking, text, room);
}

void fabricast_query_observe(FabricastQuery *query, FabricastObserver observer, void *data)
{
    query->observer = observer;
    query->observer_data = data;
}

static void show(G_GNUC_UNUSED FcReport *report, void *client)
{
    Asking *asking = client;
    fc_result_take_warnings(asking->result);
    g_auto(FcContextScope) back = fc_context_enter(NULL);
    fc_context_leave(&asking->client);
    if (!asking->query->observer(asking->result, asking->query->observer_data))
        fabricast_query_cancel(asking->query);
}

FabricastResult *fabricast_ask(FabricastQuery *query)
{
    Asking asking = {query, fc_result_new(), fc_context_enter(query->asking)};
    FcReport *report = &asking.result->report;
    report->show = query->observer ? show : NULL;
    report->client = &asking;
    query->options.command_line = query->command_line->str;
    g_autoptr(GError) failure = NULL;
    if (!query->mistake)
        fc_command_answer(query->command, &query->options, report, &failure);
    fc_result_finish(asking.result, query->mistake ? query->mistake : failure);
    fc_context_clear(query->asking);
    fc_context_leave(&asking.client);
    return asking.result;
}
