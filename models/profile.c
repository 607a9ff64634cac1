#include "models/profile.h"

#include "base/cache.h"
#include "base/file.h"
#include "base/units.h"

enum {
    NEWEST_FORMAT = 1,
    MAX_PARAMETERS = 4096
};

typedef struct {
    FcOrigin origin;
    char *section; /* "gpu.h100", or NULL before the first heading */
    bool has_format;
    FcSettings *read;
} Reader;

static bool read_heading(Reader *reader, char *line, GError **error)
{
    const bool is_closed = g_str_has_suffix(line, "]");
    char *kind = g_strstrip(g_strdelimit(line, "[].\t", ' '));
    char *name = strchr(kind, ' ');
    if (name) {
        *name++ = '\0';
        g_strstrip(name);
    }
    if (!is_closed || !name || strchr(name, ' '))
        return fc_fail_at(error, reader->origin, "a heading needs a kind and a name; write it like [gpu h100]");
    g_free(reader->section);
    reader->section = g_strconcat(kind, ".", name, NULL);
    return true;
}

static bool read_format(Reader *reader, const char *value, GError **error)
{
    int64_t format = 0;
    if (!fc_parse_integer(value, &format) || format < 1)
        return fc_fail_at(error, reader->origin, "\"%.20s\" is not a version; write `format = %d`", value,
                          NEWEST_FORMAT);
    if (format > NEWEST_FORMAT)
        return fc_fail_at(
            error, reader->origin,
            "this profile has format \"%.20s\", and this release reads format %d; upgrade fabricast", value,
            NEWEST_FORMAT);
    reader->has_format = true;
    return true;
}

static char *unquote(char *value)
{
    const size_t length = strlen(g_strstrip(value));
    if (length < 2 || !strchr("\"'", value[0]) || value[length - 1] != value[0])
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static bool read_line(Reader *reader, char *line, GError **error)
{
    line[strcspn(line, "#;")] = '\0';
    g_strstrip(line);
    if (!*line)
        return true;
    if (*line == '[')
        return read_heading(reader, line, error);
    char *value = strchr(line, '=');
    if (!value)
        return fc_fail_at(error, reader->origin,
                          "\"%.60s\" is neither `key = value` nor a [heading]; start remarks with #", line);
    *value++ = '\0';
    value = unquote(value);
    g_strstrip(line);
    if (!reader->section && strcmp(line, "format") == 0)
        return read_format(reader, value, error);

    g_autofree char *name = reader->section ? g_strconcat(reader->section, ".", line, NULL) : g_strdup(line);
    const FcSetting *earlier = fc_settings_find(reader->read, name);
    if (earlier)
        return fc_fail_at(error, reader->origin, "%s was already set on line %d; remove one", name,
                          earlier->origin.line);
    if (FC_LEN(reader->read) == MAX_PARAMETERS)
        return fc_fail_at(error, reader->origin, "the profile is past the limit of %d parameters; shorten it",
                          MAX_PARAMETERS);
    fc_settings_set(reader->read, name, value, reader->origin);
    return true;
}

bool fc_profile_parse(const char *text, const char *file, FcSettings *parameters, GError **error)
{
    g_autoptr(FcSettings) read = fc_settings_new();
    g_autofree char *lower = g_ascii_strdown(text, -1);
    Reader reader = {.origin = fc_origin(file, 0), .read = read};
    bool ok = true;
    for (char *rest = lower, *line = NULL; ok && (line = strsep(&rest, "\n"));) {
        reader.origin.line++;
        ok = read_line(&reader, line, error);
    }
    g_free(reader.section);
    if (!ok)
        return false;
    if (!reader.has_format)
        return fc_fail_at(error, fc_origin(file, 1),
                          "the profile does not say its version; start it with `format = %d`", NEWEST_FORMAT);
    fc_settings_overlay(parameters, read);
    return true;
}

static gpointer load_profile(const void *path_or_name, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    const char *built_in = fc_embedded_text("models/profiles", path_or_name, ".ini");
    g_autofree char *text = built_in && !g_file_test(path_or_name, G_FILE_TEST_IS_REGULAR)
                                ? g_strdup(built_in)
                                : fc_file_read_text(path_or_name, error);
    g_autoptr(FcSettings) parameters = fc_settings_new();
    return text && fc_profile_parse(text, path_or_name, parameters, error) ? g_steal_pointer(&parameters)
                                                                           : NULL;
}

bool fc_profile_load(const char *path_or_name, FcSettings *parameters, GError **error)
{
    static const FcLoader loader = {load_profile, (GDestroyNotify)g_ptr_array_unref};
    const FcSettings *loaded = fc_cache_load(&loader, path_or_name, path_or_name, NULL, error);
    if (loaded)
        fc_settings_overlay(parameters, loaded);
    return loaded != NULL;
}
