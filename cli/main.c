/* The fabricast program: it turns its words into a query, and prints the result. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/complete.h"
#include "cli/help.h"
#include "cli/manual.h"
#include "cli/ticker.h"

#define QUIET_S 1.5 /* before progress is shown */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricastQuery, fabricast_query_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricastResult, fabricast_result_free)

/* How much of a result has been printed. */
typedef struct {
    const char *(*answer_of)(const FabricastResult *result);
    FcTicker *ticker;
    size_t warnings;
    size_t answer_bytes;
    int problem; /* the errno of a failed write, or 0 */
} Printer;

static int fail(FabricastStatus status, const char *message)
{
    (void)fprintf(stderr, "fabricast: %s\n", message);
    return (int)status;
}

/* Returns an errno, or 0. */
static int write_out(const char *text)
{
    return !*text || (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ? 0 : errno;
}

static int fail_to_write(int problem)
{
    g_autofree char *message =
        g_strdup_printf("standard output: %s; the result is incomplete", g_strerror(problem));
    return fail(FABRICAST_RUN_FAILED, message);
}

static bool print_news(const FabricastResult *result, void *data)
{
    Printer *printer = data;
    fc_ticker_pause(printer->ticker);
    for (; fabricast_result_warning(result, printer->warnings); printer->warnings++)
        (void)fprintf(stderr, "fabricast: warning: %s\n",
                      fabricast_result_warning(result, printer->warnings)->text);
    const char *answer = printer->answer_of(result);
    if (*answer && !printer->problem) {
        printer->problem = write_out(answer + printer->answer_bytes);
        printer->answer_bytes += strlen(answer + printer->answer_bytes);
    }
    fc_ticker_resume(printer->ticker);
    return !printer->problem;
}

static int ask(FabricastQuery *query)
{
    Printer printer = {fabricast_query_get(query, "json")  ? fabricast_result_json
                       : fabricast_query_get(query, "csv") ? fabricast_result_csv
                                                           : fabricast_result_text,
                       .ticker = fc_ticker_new(query, STDERR_FILENO, QUIET_S)};
    fabricast_query_observe(query, print_news, &printer);
    g_autoptr(FabricastResult) result = fabricast_ask(query);
    g_clear_pointer(&printer.ticker, fc_ticker_free);
    if (!print_news(result, &printer))
        return fail_to_write(printer.problem);
    const FabricastMessage *error = fabricast_result_error(result);
    return error ? fail(fabricast_result_status(result), error->text) : FABRICAST_OK;
}

static int print(const GString *text)
{
    const int problem = write_out(text->str);
    return problem ? fail_to_write(problem) : FABRICAST_OK;
}

static int run_command(const char *name, const char *const *words)
{
    g_autoptr(FabricastQuery) query = fabricast_query_new(name);
    if (!fabricast_query_parse(query, words) || !fabricast_query_get(query, "help"))
        return ask(query);
    g_autoptr(GString) text = g_string_new(NULL);
    fc_help_command(text, fabricast_command_named(name));
    return print(text);
}

static int dispatch(const char *const *words)
{
    if (!words[0])
        return fail(FABRICAST_BAD_INPUT, "no command was given; `fabricast --help` lists them");
    g_autofree char *first = g_ascii_strdown(words[0], -1);
    const bool wants_help = g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, first);
    if (wants_help && words[1])
        return run_command(words[1], (const char *const[]){"--help", NULL});
    g_autoptr(GString) text = g_string_new(NULL);
    if (wants_help)
        fc_help_program(text);
    else if (strcmp(words[0], "--version") == 0)
        g_string_printf(text, "fabricast %s\n", fabricast_version());
    else if (strcmp(words[0], "--manual") == 0)
        fc_manual(text);
    else if (strcmp(words[0], "--complete") == 0)
        fc_complete(text, words + 1);
    else
        return run_command(words[0], words + 1);
    return print(text);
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
    _exit(FABRICAST_RUN_FAILED);
}

int main(G_GNUC_UNUSED int count, char **words)
{
    /* A closed pipe and a file size limit are then write errors like any other. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, end_on_glib_error, NULL);
    keep_freed_memory();
    return dispatch((const char *const *)words + 1);
}
