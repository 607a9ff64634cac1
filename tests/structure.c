/* The rules of docs/architecture.md about who may use whom. */
#include "base/file.h"
#include "base/names.h"
#include "tests/support.h"

static const char *const folders[] = {"include", "base", "models",  "topologies", "schedules", "tuner",
                                      "traces",  "sim",  "planner", "study",      "exec",      "validate",
                                      "report",  "api",  "cli",     "python",     NULL};

/* `visit` gets each C, CUDA and Python file under `path`. */
static void walk(const char *path, void (*visit)(const char *path, void *data), void *data)
{
    g_autoptr(GPtrArray) entries = fc_folder_entries(path, NULL);
    for (int32_t i = 0; entries && i < FC_LEN(entries); i++)
        walk(text_of("%s", (const char *)entries->pdata[i]), visit, data);
    if (!entries && g_regex_match_simple("\\.(c|h|cu|py)$", path, 0, 0))
        visit(path, data);
}

/* The first group of each match in the text. */
static const GPtrArray *matches_in(const char *text, const char *pattern)
{
    GPtrArray *found = keep(g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL))
        g_ptr_array_add(found, g_match_info_fetch(match, 1));
    return found;
}

static const GPtrArray *includes_of(const char *path)
{
    return matches_in(read_file(path), "^#include \"(.*)\"");
}

static const char *folder_of(const char *path)
{
    return text_of("%.*s", (int)strcspn(path, "/"), path);
}

static bool may_include(const char *folder, const char *other)
{
    if (strcmp(folder, "cli") == 0 || strcmp(folder, "python") == 0)
        return strcmp(other, "include") == 0 || strcmp(other, folder) == 0;
    if (strcmp(folder, "exec") == 0 && g_strv_contains(FC_NAMES("sim", "planner", "study"), other))
        return false;
    return fc_names_find(folders, other) >= 0 &&
           fc_names_find(folders, other) <= fc_names_find(folders, folder);
}

static void check_includes(const char *path, void *count)
{
    const GPtrArray *includes = includes_of(path);
    for (int32_t i = 0; i < FC_LEN(includes); i++)
        ck_assert_msg(may_include(folder_of(path), folder_of(includes->pdata[i])), "%s includes %s", path,
                      (const char *)includes->pdata[i]);
    *(int32_t *)count += FC_LEN(includes);
}

TEST(a_folder_includes_only_folders_above_it_and_a_client_only_the_public_header)
{
    int32_t count = 0;
    for (const char *const *folder = folders; *folder; folder++)
        walk(*folder, check_includes, &count);
    ck_assert_int_gt(count, 1000);
}

/* A source file and the header of its name are one module. */
static const char *module_of(const char *path)
{
    return text_of("%.*s", (int)(strrchr(path, '.') - path), path);
}

/* `uses` maps each module to the others that it includes. */
static void note_uses(const char *path, void *uses)
{
    const char *module = module_of(path);
    if (!g_hash_table_contains(uses, module))
        g_hash_table_insert(uses, (gpointer)module, g_ptr_array_new());
    const GPtrArray *includes = includes_of(path);
    for (int32_t i = 0; i < FC_LEN(includes); i++)
        if (strcmp(module_of(includes->pdata[i]), module) != 0)
            g_ptr_array_add(g_hash_table_lookup(uses, module), (gpointer)module_of(includes->pdata[i]));
}

/* Follows the includes depth first, and removes each module from which they lead into no circle. `trail` is the
 * way here. */
static void check_acyclic(GHashTable *uses, const char *module, const char *trail)
{
    const GPtrArray *used = g_hash_table_lookup(uses, module);
    if (!used)
        return;
    ck_assert_msg(!strstr(trail, text_of(" %s ", module)), "these include each other in a circle:%s%s", trail,
                  module);
    for (int32_t i = 0; i < FC_LEN(used); i++)
        check_acyclic(uses, used->pdata[i], text_of("%s%s ", trail, module));
    g_hash_table_remove(uses, module);
}

TEST(no_modules_include_each_other_in_a_circle)
{
    g_autoptr(GHashTable) uses =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (const char *const *folder = folders; *folder; folder++)
        walk(*folder, note_uses, uses);
    guint count = 0;
    g_autofree gpointer *modules = g_hash_table_get_keys_as_array(uses, &count);
    ck_assert_uint_gt(count, 200);
    for (guint i = 0; i < count; i++)
        check_acyclic(uses, modules[i], " ");
}

static const GPtrArray *public_functions(void)
{
    return matches_in(read_file("include/fabricast.h"), "^\\w.*[ *](fabricast_\\w+)\\(");
}

static bool is_among(const GPtrArray *names, const char *name)
{
    return g_ptr_array_find_with_equal_func((GPtrArray *)names, name, g_str_equal, NULL);
}

TEST(the_library_exports_the_functions_of_its_header_and_nothing_else)
{
    const GPtrArray *declared = public_functions();
    const GPtrArray *exported =
        matches_in(shell_run("nm -D --defined-only %s", build_path("libfabricast.so")).out, " (\\S+)$");
    ck_assert_uint_gt(declared->len, 20);
    ck_assert_uint_eq(exported->len, declared->len);
    for (int32_t i = 0; i < FC_LEN(exported); i++)
        ck_assert_msg(is_among(declared, exported->pdata[i]), "%s is exported",
                      (const char *)exported->pdata[i]);
    assert_mentions(shell_run("readelf -d %s", build_path("libfabricast.so")).out, "[libfabricast.so.1]");
}

/* The program is linked with the library's objects, so a declaration of its own could reach any of them. */
TEST(the_command_line_calls_only_public_functions)
{
    const char *symbols = shell_run("nm %s/*.o", build_path("obj/cli")).out;
    const GPtrArray *own = matches_in(symbols, " [A-TV-Z] (fc_\\w+)$");
    const GPtrArray *needed = matches_in(symbols, " U ((?:fc|fabricast)_\\w+)$");
    const GPtrArray *declared = public_functions();
    ck_assert(is_among(needed, "fabricast_ask"));
    for (int32_t i = 0; i < FC_LEN(needed); i++)
        ck_assert_msg(is_among(own, needed->pdata[i]) || is_among(declared, needed->pdata[i]), "cli/ uses %s",
                      (const char *)needed->pdata[i]);
}

static void check_python_calls(const char *path, void *count)
{
    const GPtrArray *called = matches_in(read_file(path), "\\.((?:fc|fabricast)_\\w+)");
    const GPtrArray *declared = public_functions();
    for (int32_t i = 0; i < FC_LEN(called); i++)
        ck_assert_msg(is_among(declared, called->pdata[i]), "%s uses %s", path, (const char *)called->pdata[i]);
    *(int32_t *)count += FC_LEN(called);
}

TEST(python_calls_only_public_functions)
{
    int32_t count = 0;
    walk("python", check_python_calls, &count);
    ck_assert_int_gt(count, 5);
}

TEST(the_public_header_stands_alone_in_c99)
{
    const ShellRun run = shell_run("cc -std=c99 -pedantic -Wall -Werror -fsyntax-only include/fabricast.h");
    ck_assert_msg(run.status == 0, "%s", run.err);
}
