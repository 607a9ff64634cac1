#include "exec/machine.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "base/units.h"

/* Empty if the file cannot be read. */
static char *read_small(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

void fc_machine_identify(FcSeat *seat)
{
    g_autofree char *boot = read_small("/proc/sys/kernel/random/boot_id");
    struct stat network = {0};
    (void)stat("/proc/self/ns/net", &network);
    (void)gethostname(seat->host, sizeof seat->host - 1);
    seat->pid = getpid();
    for (const char *c = *boot ? boot : seat->host; *c; c++)
        seat->kernel = fc_mix(seat->kernel, (uint8_t)*c);
    seat->machine = fc_mix(seat->kernel, network.st_ino);
}

/* The least limit of the group and those above it. */
static int64_t group_limit_bytes(const char *root, char *group, const char *file)
{
    int64_t min = INT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        g_autofree char *path = g_strconcat(root, group, "/", file, NULL);
        g_autofree char *text = read_small(path);
        int64_t limit = 0;
        min = fc_parse_integer(g_strstrip(text), &limit) ? MIN(min, limit) : min;
    }
    return min;
}

int64_t fc_machine_memory_bytes(void)
{
    static const char label[] = "MemAvailable:";
    g_autofree char *memory = read_small("/proc/meminfo");
    const char *line = strstr(memory, label);
    int64_t bytes = line ? g_ascii_strtoll(line + strlen(label), NULL, 10) * FC_KIB : INT64_MAX;
    g_autofree char *groups = read_small("/proc/self/cgroup");
    g_auto(GStrv) lines = g_strsplit(groups, "\n", -1);
    for (char **group = lines; *group; group++) {
        char *old_style = strstr(*group, ":memory:");
        const int64_t limit =
            g_str_has_prefix(*group, "0::") ? group_limit_bytes("/sys/fs/cgroup", *group + 3, "memory.max")
            : old_style ? group_limit_bytes("/sys/fs/cgroup/memory", old_style + 8, "memory.limit_in_bytes")
                        : INT64_MAX;
        bytes = MIN(bytes, limit);
    }
    return bytes;
}

static int32_t shared_folders(const char *one, const char *other)
{
    int32_t count = 0;
    for (; one && other && *one && *one == *other; one++, other++)
        count += *one == '/';
    return count;
}

void fc_machine_match_ports(char *const *places, int32_t place_count, char *const *ports, int32_t port_count,
                            int32_t *port_of_place)
{
    g_autofree bool *is_served = FC_NEW(bool, place_count);
    g_autofree bool *is_taken = FC_NEW(bool, port_count);
    for (int32_t round = 0; round < place_count; round++) {
        int32_t max = -1;
        int32_t best = 0;
        for (int32_t place = 0; place < place_count; place++) {
            for (int32_t port = 0; port < port_count && !is_served[place]; port++) {
                const int32_t shared = is_taken[port] ? -1 : shared_folders(places[place], ports[port]);
                if (shared > max) {
                    max = shared;
                    best = place;
                    port_of_place[place] = port;
                }
            }
        }
        is_served[best] = is_taken[port_of_place[best]] = true;
    }
}

char *fc_beside_program(const char *name)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ? program : ".");
    g_autofree char *installed = g_build_filename(folder, "..", "lib", "fabricast", name, NULL);
    g_autofree char *beside = g_build_filename(folder, name, NULL);
    return !g_file_test(beside, G_FILE_TEST_EXISTS) && g_file_test(installed, G_FILE_TEST_EXISTS)
               ? g_canonicalize_filename(installed, NULL)
               : g_steal_pointer(&beside);
}

/* Modules leave their library's symbols undefined, so that they build without a driver. */
const void *fc_module_table(const char *library, const char *module, const char *symbol, bool *is_unbuilt,
                            GError **error)
{
    if (library && !dlopen(library, RTLD_NOW | RTLD_GLOBAL)) {
        fc_fail_run(error, "%s", dlerror());
        return NULL;
    }
    g_autofree char *name = g_strdup_printf("fabricast-%s.so", module);
    g_autofree char *path = fc_beside_program(name);
    *is_unbuilt = !g_file_test(path, G_FILE_TEST_EXISTS);
    void *handle = dlopen(path, RTLD_NOW);
    const void *table = handle ? dlsym(handle, symbol) : NULL;
    if (*is_unbuilt)
        fc_fail_run(error, "%s is missing; `make %s` builds it", path, module);
    else if (!table)
        fc_fail_run(error, "%s", dlerror());
    return table;
}
