#include "validate/diagnosis/environment.h"

#include "base/scan.h"

#define NAME "((?-i:NCCL_\\w{1,80}|CUDA_LAUNCH_BLOCKING))"
#define VALUE "(?:\\\\?\"([^\"\\\\]*)|'([^']*)|((?:[^\\s\"';\\\\,]|,(?!\\w+=))*))"
/* Stands for the value of Kubernetes' "name:" until the "value:" below it. */
#define AWAITED "$"

enum {
    MAX_VARIABLES = 512
};

static void set(FcEnvironment *environment, const char *name, char *const *values, FcOrigin origin)
{
    g_autofree char *value = g_strconcat(values[0], values[1], values[2], NULL);
    g_auto(GStrv) fallback = fc_scan("^\\$\\{\\w+:?[-=]([^$}]*)\\}$", value);
    FcSettings *variables = environment->variables;
    const FcSetting *earlier = fc_settings_find(variables, name);
    if (earlier && earlier->origin.file != origin.file && strcmp(earlier->value, value) != 0 &&
        !strchr(earlier->value, '$') && !strchr(value, '$'))
        fc_warn(environment->warnings, "%s is %.40s in %s and %.40s in %s; only the last is judged", name,
                earlier->value, earlier->origin.file, value, origin.file);
    fc_settings_remove(variables, name);
    if (FC_LEN(variables) < MAX_VARIABLES)
        fc_settings_set(variables, name, fallback ? fallback[1] : value, origin);
}

/* Messages advise settings too: "run with NCCL_DEBUG=WARN". */
static bool is_mention(const char *line, const char *at)
{
    const char *start = at - MIN(at - line, 16);
    g_autofree char *before = g_strndup(start, (gsize)(at - start));
    return fc_scan_finds("[\\w${]$|\\b(set|setting|with|without|try|use|using|ignoring|or)\\s+[`'\"]?$",
                         before);
}

static void read_assignments(FcEnvironment *environment, const char *line, const char *start, FcOrigin origin)
{
    const char *comment = line + strspn(line, " \t");
    if (*comment == '#' && !g_str_has_prefix(comment, "#SBATCH"))
        return;
    do
        comment = *comment ? strchr(comment + 1, '#') : NULL;
    while (comment && !g_ascii_isspace(comment[-1]));
    const bool unsets = fc_scan_finds("\\bunset\\s", line);
    const bool is_spaced = fc_scan_finds("^\\s*(setenv|ENV)\\s|\\b(setdefault|putenv|setenv)\\(", line);
    for (const char *at = line; (at = strstr(at, start)) && (!comment || at < comment); at++) {
        g_auto(GStrv) parts =
            fc_scan("^" NAME "(?:[\"']\\]?)?(\\s*=\\s*(?=[\"'])|=|,\\s*|\\s*:\\s+|\\s+|$)" VALUE, at);
        if (!parts || is_mention(line, at))
            continue;
        if (unsets && !strchr(parts[2], '='))
            fc_settings_remove(environment->variables, parts[1]);
        else if (strpbrk(parts[2], "=:") || is_spaced)
            set(environment, parts[1], parts + 3, origin);
        else if (fc_scan_finds("\\bname:", line))
            set(environment, parts[1], (char *[]){AWAITED, "", ""}, origin);
    }
}

bool fc_environment_read(FcEnvironment *environment, const char *line, FcOrigin origin)
{
    const FcSettings *variables = environment->variables;
    const char *report = strstr(line, " set by environment to ");
    if (report) {
        g_auto(GStrv) parts = fc_scan("INFO\\s+" NAME " set by environment to (\\S*?)()()\\.?(?:\\s|$)", line);
        if (parts && g_strcmp0(fc_settings_text(variables, parts[1], NULL), parts[2]) != 0)
            set(environment, parts[1], parts + 2, origin);
    }
    if (report || strstr(line, "NCCL INFO") || strstr(line, "NCCL WARN"))
        return false;
    const FcSetting *last = variables->len > 0 ? fc_settings_at(variables, FC_LEN(variables) - 1) : NULL;
    if (last && strcmp(last->value, AWAITED) == 0 && last->origin.line + 1 == origin.line) {
        g_auto(GStrv) parts = fc_scan("\\bvalue:\\s*" VALUE, line);
        g_autofree char *name = g_strdup(last->name);
        if (parts)
            set(environment, name, parts + 1, origin);
    }
    for (const char *const *start = FC_NAMES("NCCL_", "CUDA_LAUNCH_BLOCKING"); *start; start++)
        if (strstr(line, *start))
            read_assignments(environment, line, *start, origin);
    last = variables->len > 0 ? fc_settings_at(variables, FC_LEN(variables) - 1) : NULL;
    return (last && last->origin.line == origin.line && last->origin.file == origin.file) ||
           (strpbrk(line, "=#") && fc_scan_finds("^\\s*(#!/|#SBATCH|(export\\s+)?[a-z_]\\w*=)", line));
}
