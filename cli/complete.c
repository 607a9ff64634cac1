#include "cli/complete.h"

#include <string.h>

#include "include/fabricast.h"

typedef struct {
    GString *text;
    const char *start;
} Completion;

static void offer(const char *word, void *data)
{
    const Completion *completion = data;
    if (g_str_has_prefix(word, completion->start))
        g_string_append_printf(completion->text, "%s\n", word);
}

static void offer_commands(Completion *completion)
{
    for (size_t i = 0; fabricast_command_at(i); i++)
        offer(fabricast_command_at(i)->name, completion);
    if (!*completion->start)
        return;
    offer("--help", completion);
    offer("--version", completion);
}

void fc_complete(GString *text, const char *const *words)
{
    const guint count = g_strv_length((char **)words);
    Completion completion = {text, count > 0 ? words[count - 1] : ""};
    const FabricastCommand *command = count > 1 ? fabricast_command_named(words[0]) : NULL;
    if (!command) {
        offer_commands(&completion);
        return;
    }
    /* Bash splits "--option=value" at the sign. */
    const char *before = words[count - (count > 2 && strcmp(words[count - 2], "=") == 0 ? 3 : 2)];
    completion.start += strcmp(completion.start, "=") == 0;
    for (const FabricastOptionGroup *const *group = command->groups; *group; group++) {
        for (const FabricastOption *const *option = (*group)->options; *option; option++) {
            g_autofree char *word = g_strconcat("--", (*option)->name, NULL);
            if ((*option)->value_name && strcmp(before, word) == 0) {
                g_string_truncate(text, 0);
                fabricast_list_choices(*option, offer, &completion);
                return;
            }
            if (*completion.start == '-')
                offer(word, &completion);
        }
    }
    if (*completion.start && g_str_has_prefix(command->operand_name, "[CLUSTER"))
        fabricast_list_choices(NULL, offer, &completion);
}
