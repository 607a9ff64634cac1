#include "base/names.h"
#include "tests/support.h"

static const char *const folders[] = {"base",    "models", "topologies", "schedules", "tuner", "traces", "sim",
                                      "planner", "study",  "exec",       "validate",  "cli",   NULL};

static bool may_include(const char *folder, const char *other)
{
    if (strcmp(folder, "exec") == 0 && (strcmp(other, "sim") == 0 || strcmp(other, "planner") == 0))
        return false;
    return fc_names_find(folders, other) >= 0 &&
           fc_names_find(folders, other) <= fc_names_find(folders, folder);
}

/* Returns how many includes it checked. */
static int32_t check_includes(const char *folder, const char *path)
{
    int32_t count = 0;
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        count += check_includes(folder, text_of("%s/%s", path, name));
    if (!g_str_has_suffix(path, ".c") && !g_str_has_suffix(path, ".h"))
        return count;
    for (const char *text = read_file(path); (text = strstr(text, "#include \"")); count++) {
        text = strchr(text, '"') + 1;
        const char *other = text_of("%.*s", (int)strcspn(text, "/\""), text);
        ck_assert_msg(may_include(folder, other), "%s includes %s", path, other);
    }
    return count;
}

TEST(a_folder_includes_only_folders_above_it)
{
    int32_t count = 0;
    for (const char *const *folder = folders; *folder; folder++)
        count += check_includes(*folder, *folder);
    ck_assert_int_gt(count, 100);
}
