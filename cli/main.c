/* Finds the command, runs it, and alone prints and chooses the exit status. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/input.h"
#include "base/names.h"
#include "cli/help.h"
#include "cli/ticker.h"

enum {
    JSON_FORMAT = 1
};

#define QUIET_S 1.5 /* before progress is shown */

static FcTicker *ticker;

static bool dispatch(char **words, FcInvocation *invocation, GError **error)
{
    if (!words[0])
        return fc_fail(error, "no command was given; `fabricast --help` lists them");
    if (strcmp(words[0], "--version") == 0) {
        g_string_append(invocation->text, "fabricast " FC_VERSION "\n");
        return true;
    }
    if (strcmp(words[0], "--manual") == 0) {
        fc_help_manual(invocation->text);
        return true;
    }
    if (strcmp(words[0], "--complete") == 0) {
        fc_help_complete(invocation->text, words + 1);
        return true;
    }
    const bool wants_help = fc_names_find(FC_NAMES("--help", "-h", "help"), words[0]) >= 0;
    if (wants_help && !words[1]) {
        fc_help_program(invocation->text);
        return true;
    }
    if (*words[0] == '-' && !wants_help)
        return fc_fail(error, "the command comes before options such as %s; %s", words[0],
                       fc_names_nearest(FC_NAMES("--version"), words[0]) ? "did you mean --version?"
                                                                         : "`fabricast --help` lists them");
    const FcCommand *command = fc_command_named(words[wants_help], error);
    return command &&
           fc_command_invoke(command, wants_help ? (char *[]){"--help", NULL} : words + 1, invocation, error);
}

static void render_json(const FcInvocation *invocation)
{
    json_t *root =
        json_pack("{s:i, s:o}", "format", JSON_FORMAT, "warnings", fc_json_warnings(invocation->warnings));
    json_object_update(root, invocation->json);
    char *text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    g_string_printf(invocation->text, "%s\n", text);
    free(text);
    json_decref(root);
}

static bool print(FcInvocation *invocation, GError **error)
{
    fc_ticker_pause(ticker);
    while (invocation->printed_warnings < FC_LEN(invocation->warnings))
        (void)fprintf(stderr, "fabricast: warning: %s\n",
                      fc_warning_at(invocation->warnings, invocation->printed_warnings++)->text);
    const bool ok =
        invocation->text->len == 0 || (fputs(invocation->text->str, stdout) >= 0 && fflush(stdout) == 0);
    fc_ticker_resume(ticker);
    g_string_truncate(invocation->text, 0);
    return ok || fc_fail_run(error, "standard output: %s; the result is incomplete", g_strerror(errno));
}

/* The engines free and take large arrays again and again. Fresh pages for each would cost a fifth of their
 * time. */
static void keep_freed_memory(void)
{
#ifdef M_TRIM_THRESHOLD
    (void)mallopt(M_MMAP_THRESHOLD, 32 << 20);
    (void)mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

/* GLib would abort when an array outgrows what it can count. */
G_GNUC_NORETURN static void end_on_glib_error(G_GNUC_UNUSED const char *domain,
                                              G_GNUC_UNUSED GLogLevelFlags level, const char *message,
                                              G_GNUC_UNUSED gpointer data)
{
    (void)fprintf(stderr, "fabricast: out of memory (%s); ask about a smaller cluster\n", message);
    _exit(FC_ERROR_RUN);
}

int main(G_GNUC_UNUSED int count, char **words)
{
    /* A closed pipe and a file size limit are then write errors like any other. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, end_on_glib_error, NULL);
    keep_freed_memory();
    g_autoptr(FcContext) context = fc_context_new();
    g_auto(FcContextScope) scope = fc_context_enter(context);
    g_auto(FcInvocation) invocation = fc_invocation_new();
    invocation.print = print;
    g_autoptr(GError) error = NULL;
    ticker = fc_ticker_new(STDERR_FILENO, QUIET_S);
    const bool has_result = dispatch(words + 1, &invocation, &error) || error->code == FC_ERROR_CHECK;
    g_clear_pointer(&ticker, fc_ticker_free);

    if (error)
        fc_input_note_if_cut_off(error);
    if (!has_result)
        g_string_truncate(invocation.text, 0);
    else if (invocation.format == FC_FORMAT_JSON)
        render_json(&invocation);
    g_autoptr(GError) unprinted = NULL;
    if (!print(&invocation, &unprinted)) {
        g_clear_error(&error);
        error = g_steal_pointer(&unprinted);
    }
    if (error)
        (void)fprintf(stderr, "fabricast: %s\n", error->message);
    return error ? error->code : 0;
}
