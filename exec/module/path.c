#include "exec/module/path.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

static const char *const search_folders[] = {".", "fabricast", "../lib/fabricast"};

/* Returns NULL if this code is in the program, which has no name in the link map. A library's name may be
 * relative to a working folder that has since changed, so the loader is asked where it found the library. */
static char *library_folder(void)
{
    Dl_info info;
    struct link_map *object = NULL;
    if (!dladdr1(search_folders, &info, (void **)&object, RTLD_DL_LINKMAP) || !*object->l_name)
        return NULL;
    void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;
    char origin[PATH_MAX] = "";
    const bool is_known = dlinfo(handle, RTLD_DI_ORIGIN, origin) == 0;
    (void)dlclose(handle);
    return is_known ? g_strdup(origin) : NULL;
}

static char *own_folder(void)
{
    char *folder = library_folder();
    if (folder)
        return folder;
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    return g_path_get_dirname(program ? program : ".");
}

char *fc_module_file_path(const char *name)
{
    g_autofree char *folder = own_folder();
    for (int32_t i = 0; i < FC_COUNT(search_folders); i++) {
        g_autofree char *joined = g_build_filename(folder, search_folders[i], name, NULL);
        g_autofree char *path = g_canonicalize_filename(joined, NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return g_build_filename(folder, name, NULL);
}
