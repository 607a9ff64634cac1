/* Within a context an input is read once, and every caller gets a description of its own. */
#include "topologies/spec_open.h"

#include "base/parallel.h"
#include "tests/topologies/inventories.h"
#include "topologies/formats/spec_xml.h"
#include "topologies/spec_options.h"

#define NO_FABRIC "00000000-0000-0000-0000-000000000000"

static FcSpec *open_with(const char *path, const char *assignment)
{
    g_autoptr(FcSettings) options = fc_settings_new();
    ck_assert(!assignment || fc_settings_assign(options, assignment, "", NULL));
    FcSpec *spec = fc_spec_open(FC_NAMES(path), options, NULL);
    ck_assert_ptr_nonnull(spec);
    ck_assert(fc_spec_apply(spec, options, NULL));
    return spec;
}

static const FcXml *system_of(const FcSpec *spec)
{
    return ((const FcNodeGroup *)spec->groups->pdata[0])->system;
}

static char *printed(const FcSpec *spec)
{
    g_autoptr(FcXml) root = fc_spec_to_xml(spec);
    return fc_xml_print(root);
}

static const char *query_file(void)
{
    return scratch_file("query.txt", smi_query("NVIDIA H100 80GB HBM3", 8, NO_FABRIC, 0));
}

TEST(an_input_is_parsed_once_in_a_context)
{
    const char *inventory = query_file();
    const char *cluster =
        scratch_file("cluster.xml", "<cluster format='3'><nodes node='query.txt'/></cluster>");
    const char *graphs = scratch_file("graphs.xml", "<graphs version='1'/>");
    const char *const cases[][2] = {{inventory, NULL},
                                    {cluster, text_of("graph=%s", graphs)},
                                    {"superpod-256", text_of("node=%s", inventory)}};
    g_autoptr(FcContext) context = fc_context_new();
    g_auto(FcContextScope) scope = fc_context_enter(context);
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        g_autoptr(FcSpec) first = open_with(cases[i][0], cases[i][1]);
        g_autoptr(FcSpec) second = open_with(cases[i][0], cases[i][1]);
        ck_assert_ptr_nonnull(system_of(first));
        ck_assert_ptr_eq(system_of(first), system_of(second));
        ck_assert_ptr_eq(first->graphs, second->graphs);
    }
}

TEST(an_option_combines_the_same_inventories_anew)
{
    const char *inventory = query_file();
    g_autoptr(FcContext) context = fc_context_new();
    g_auto(FcContextScope) scope = fc_context_enter(context);
    g_autoptr(FcSpec) plain = open_with(inventory, NULL);
    for (int32_t i = 0; i < 2; i++) {
        g_autoptr(FcSpec) named = open_with(inventory, "node=h100");
        ck_assert_ptr_eq(named->sources->pdata[0], plain->sources->pdata[0]);
        ck_assert_ptr_nonnull(fc_xml_find(system_of(plain), "assumed"));
        ck_assert_ptr_null(fc_xml_find(system_of(named), "assumed"));
    }
}

static void open_and_change(int32_t index, void *path)
{
    g_autoptr(FcSettings) options = fc_settings_new();
    g_autoptr(FcSpec) spec = fc_spec_open(FC_NAMES(path), options, NULL);
    fc_settings_set_integer(options, "nodes", 2 + index, FC_OPTION);
    fc_settings_set(options, "profile", "ideal", FC_OPTION);
    fc_settings_set(options, "taper", "2", FC_OPTION);
    fc_spec_apply(spec, options, NULL);
    fc_spec_add_fault(spec, "gdr-off", NULL);
    fc_warn(spec->warnings, "changed");
}

TEST(changes_to_a_description_on_any_thread_reach_no_later_caller)
{
    const char *const paths[] = {"superpod-256", query_file()};
    g_autoptr(FcContext) context = fc_context_new();
    g_auto(FcContextScope) scope = fc_context_enter(context);
    for (int32_t i = 0; i < FC_COUNT(paths); i++) {
        g_autoptr(FcSpec) before = open_with(paths[i], NULL);
        g_autofree char *expected = printed(before);
        fc_parallel_for(16, 4, open_and_change, (void *)paths[i]);
        g_autoptr(FcSpec) after = open_with(paths[i], NULL);
        g_autofree char *found = printed(after);
        ck_assert_str_eq(found, expected);
        ck_assert(!fc_warnings_contain(after->warnings, "changed"));
    }
}

TEST(reading_inventories_ends_when_the_call_is_cancelled)
{
    const char *inventory = query_file();
    g_autoptr(FcContext) context = fc_context_new();
    g_auto(FcContextScope) scope = fc_context_enter(context);
    context->is_cancelled = true;
    g_autoptr(FcSettings) options = fc_settings_new();
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(fc_spec_open(FC_NAMES(inventory), options, &error));
    ck_assert_int_eq(error->code, FC_ERROR_CANCELLED);
}

TEST(a_node_file_passes_on_which_of_its_warnings_are_assumptions)
{
    const char *slow_link = with_replaced(smi_nvlinks(0, 0), "26.562", "13.281");
    const FcSpec *spec =
        job_of(text_of("--node %s --nodes 2", scratch_file("links.txt", slow_link)))->cluster->spec;
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(FcCluster) cluster = fc_cluster_new(spec, FC_SHORTCUTS_ON, warnings, NULL);
    int32_t assumptions = 0;
    for (int32_t i = 0; i < FC_LEN(warnings); i++) {
        const FcWarning *warning = fc_warning_at(warnings, i);
        ck_assert_msg(warning->is_assumption == (strstr(warning->text, "assumed") != NULL), "%s",
                      warning->text);
        assumptions += warning->is_assumption;
    }
    ck_assert(assumptions > 1 && assumptions < FC_LEN(warnings));
}
