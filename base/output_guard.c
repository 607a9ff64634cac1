#include "base/output_guard.h"

#include <sys/stat.h>

#include "base/lock.h"

enum {
    MAX_LINKS = 40 /* as many as Linux follows */
};

typedef struct {
    pthread_mutex_t lock;
    GHashTable *inputs;  /* paths by identity; NULL between commands */
    GHashTable *outputs; /* "--option path" by identity */
    GError *clash;
} Guard;

static void guard_clear(gpointer data)
{
    Guard *guard = data;
    g_clear_pointer(&guard->inputs, g_hash_table_unref);
    g_clear_pointer(&guard->outputs, g_hash_table_unref);
    g_clear_error(&guard->clash);
}

static Guard *current_guard(void)
{
    return fc_context_state("fabricast-output-guard", sizeof(Guard), guard_clear);
}

static char *inode_text(const struct stat *status, const char *entry)
{
    return g_strdup_printf("%ju %ju/%s", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino, entry);
}

/* NULL unless the path is a plain file or a folder. */
static char *identity_of(const char *path)
{
    struct stat status;
    const bool is_stored = stat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    return is_stored ? inode_text(&status, "") : NULL;
}

/* A file that does not exist yet is known by its folder and its name there, at the end of any links. */
static char *future_identity_of(const char *path)
{
    g_autofree char *end = g_strdup(path);
    for (int32_t links = 0; links < MAX_LINKS && g_file_test(end, G_FILE_TEST_IS_SYMLINK); links++) {
        g_autofree char *link = g_steal_pointer(&end);
        g_autofree char *folder = g_path_get_dirname(link);
        g_autofree char *target = g_file_read_link(link, NULL);
        if (!target)
            return NULL;
        end = g_build_filename(g_path_is_absolute(target) ? "/" : folder, target, NULL);
    }
    g_autofree char *whole = g_canonicalize_filename(end, NULL);
    g_autofree char *name = g_path_get_basename(end);
    g_autofree char *folder = g_path_get_dirname(g_str_has_suffix(end, "/") ? whole : end);
    struct stat status;
    return stat(folder, &status) == 0 ? inode_text(&status, name) : NULL;
}

void fc_output_guard_begin(void)
{
    Guard *guard = current_guard();
    guard->inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    guard->outputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

bool fc_output_guard_end(GError **error)
{
    Guard *guard = current_guard();
    g_clear_pointer(&guard->inputs, g_hash_table_unref);
    g_clear_pointer(&guard->outputs, g_hash_table_unref);
    if (!guard->clash)
        return true;
    g_clear_error(error);
    g_propagate_error(error, g_steal_pointer(&guard->clash));
    return false;
}

/* Takes the lock, and returns whether there is anything to check. */
static bool enter(const char *identity)
{
    Guard *guard = current_guard();
    pthread_mutex_lock(&guard->lock);
    return identity && guard->inputs && !guard->clash;
}

static bool leave(GError **error)
{
    Guard *guard = current_guard();
    const bool is_clear = !guard->clash;
    if (!is_clear)
        g_propagate_error(error, g_error_copy(guard->clash));
    pthread_mutex_unlock(&guard->lock);
    return is_clear;
}

static void check_overwrite(const char *output, const char *input)
{
    Guard *guard = current_guard();
    if (output && input)
        fc_fail(&guard->clash, "%s would overwrite %s, which this command reads; name another file", output,
                input);
}

bool fc_output_guard_declare(const char *option, const char *path, GError **error)
{
    Guard *guard = current_guard();
    g_autofree char *identity =
        g_file_test(path, G_FILE_TEST_EXISTS) ? identity_of(path) : future_identity_of(path);
    g_autofree char *output = g_strdup_printf("--%s %s", option, path);
    if (enter(identity)) {
        const char *other = g_hash_table_lookup(guard->outputs, identity);
        if (other)
            fc_fail(&guard->clash, "%s and %s are the same file; give each its own", other, output);
        else
            g_hash_table_insert(guard->outputs, g_steal_pointer(&identity), g_steal_pointer(&output));
    }
    return leave(error);
}

bool fc_output_guard_read(const char *path, GError **error)
{
    Guard *guard = current_guard();
    g_autofree char *identity = identity_of(path);
    if (enter(identity)) {
        check_overwrite(g_hash_table_lookup(guard->outputs, identity), path);
        g_hash_table_insert(guard->inputs, g_steal_pointer(&identity), g_strdup(path));
    }
    return leave(error);
}

bool fc_output_guard_write(const char *path, GError **error)
{
    Guard *guard = current_guard();
    g_autofree char *identity = identity_of(path);
    if (enter(identity))
        check_overwrite(path, g_hash_table_lookup(guard->inputs, identity));
    return leave(error);
}
