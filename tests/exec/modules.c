/* How modules are linked and found. */
#include <dlfcn.h>

#include "exec/module/interface.h"
#include "tests/support.h"

TEST(modules_export_one_symbol_and_take_none_from_the_program)
{
    ck_assert_str_eq(shell_run("nm -D %s | grep ' fc_'", program_path()).out, "");
    static const char *const names[] = {"verbs", "cuda", "nccl"};
    for (int32_t i = 0; i < FC_COUNT(names); i++) {
        const char *path = build_path(text_of("fabricast-%s.so", names[i]));
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        ck_assert_str_eq(shell_run("nm -D %s | grep ' fc_'", path).out, "");
        ck_assert_str_eq(shell_run("nm -Dj --defined-only %s | grep -v ^_", path).out, FC_MODULE_ENTRY "\n");
    }
}

TEST_WITH("fabricast-verbs.so", a_module_serves_only_the_first_host_that_opens_it)
{
    static const FcHostFunctions hosts[2];
    void *handle = dlopen(build_path("fabricast-verbs.so"), RTLD_NOW | RTLD_LOCAL);
    ck_assert_msg(handle, "%s", dlerror());
    FcModuleOpen *open_module = (FcModuleOpen *)dlsym(handle, FC_MODULE_ENTRY);
    ck_assert_ptr_nonnull(open_module(&hosts[0]));
    ck_assert_ptr_null(open_module(&hosts[1]));
    ck_assert_ptr_nonnull(open_module(&hosts[0]));
}

TEST_WITH("fabricast-verbs.so", modules_are_found_beside_the_program_then_below_it_then_in_lib)
{
    static const char *const folders[] = {"bin", "bin/fabricast", "lib/fabricast"};
    const char *prefix = scratch_file("prefix", NULL);
    g_autoptr(GString) script = g_string_new(NULL);
    g_string_printf(script, "mkdir -p %s/bin/fabricast %s/lib/fabricast; cp '%s' %s/bin/program;", prefix,
                    prefix, program_path(), prefix);
    for (int32_t i = FC_COUNT(folders) - 1; i >= 0; i--)
        g_string_append_printf(
            script,
            "cp '%s' %s/%s; LD_DEBUG=files %s/bin/program run --node host --nodes 2 --transport verbs "
            "--adapters none0 2>&1 | grep -qF 'calling init: %s/%s/fabricast-verbs.so' && echo %s;",
            build_path("fabricast-verbs.so"), prefix, folders[i], prefix, prefix, folders[i], folders[i]);
    ck_assert_str_eq(shell_run("%s rm -r %s", script->str, prefix).out, "lib/fabricast\nbin/fabricast\nbin\n");
}
