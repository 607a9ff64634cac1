#include "validate/acceptance/contract.h"

#include "base/file.h"
#include "base/json.h"
#include "base/names.h"
#include "base/units.h"

static json_t *smaller_sizes_to_json(const GArray *sizes)
{
    json_t *list = json_array();
    for (const FcSmallerSize *size = FC_ITEMS(sizes, FcSmallerSize);
         size < FC_ITEMS(sizes, FcSmallerSize) + sizes->len; size++)
        json_array_append_new(list, json_pack("[I, f]", (json_int_t)size->bytes, size->reject_share));
    return list;
}

json_t *fc_acceptance_test_to_json(const FcAcceptanceTest *test)
{
    g_autofree char *command = g_utf8_make_valid(test->command, -1);
    g_autofree char *hosts = g_utf8_make_valid(test->hosts, -1);
    return json_pack("{s:s, s:s, s:i, s:i, s:I, s:f, s:f, s:f, s:s, s:s, s:i, s:i, s:i, s:i}", "level",
                     test->level, "collective", fc_collective_names[test->collective], "nodes", test->nodes,
                     "ranks", test->ranks, "bytes", (json_int_t)test->bytes, "expected_gbs",
                     test->expected_bytes_per_s / FC_GBS, "warning_gbs", test->warning_bytes_per_s / FC_GBS,
                     "reject_gbs", test->reject_bytes_per_s / FC_GBS, "command", command, "hosts", hosts,
                     "groups", test->groups, "nics", test->nics, "spare_nics", test->spare_nics, "cover_nodes",
                     test->cover_nodes);
}

json_t *fc_acceptance_to_json(const GArray *tests)
{
    json_t *list = json_array();
    for (const FcAcceptanceTest *test = FC_ITEMS(tests, FcAcceptanceTest);
         test < FC_ITEMS(tests, FcAcceptanceTest) + tests->len; test++) {
        json_t *object = fc_acceptance_test_to_json(test);
        json_object_set_new(object, "smaller_sizes", smaller_sizes_to_json(test->smaller_sizes));
        json_array_append_new(list, object);
    }
    return list;
}

static bool read_smaller_sizes(json_t *list, FcAcceptanceTest *test)
{
    json_int_t above = test->bytes;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_int_t bytes = 0;
        double share = 0;
        if (json_unpack(json_array_get(list, i), "[IF!]", &bytes, &share) != 0 || bytes < 1 || bytes >= above ||
            share <= 0)
            return false;
        const FcSmallerSize size = {bytes, share};
        g_array_append_val(test->smaller_sizes, size);
        above = bytes;
    }
    return !list || json_is_array(list);
}

static bool read_test(json_t *object, GArray *tests, FcOrigin origin, GError **error)
{
    FcAcceptanceTest test = {.groups = 1};
    json_t *smaller_sizes = NULL;
    const char *texts[4] = {0};
    double gbs[3] = {0};
    json_int_t bytes = 0;
    json_error_t problem;
    if (json_unpack_ex(object, &problem, JSON_STRICT,
                       "{s:s, s:s, s:i, s:i, s:I, s:F, s:F, s:F, s?s, s?s, s?i, s?i, s?i, s?i, s?o}", "level",
                       &texts[0], "collective", &texts[1], "nodes", &test.nodes, "ranks", &test.ranks, "bytes",
                       &bytes, "expected_gbs", &gbs[0], "warning_gbs", &gbs[1], "reject_gbs", &gbs[2],
                       "command", &texts[2], "hosts", &texts[3], "groups", &test.groups, "nics", &test.nics,
                       "spare_nics", &test.spare_nics, "cover_nodes", &test.cover_nodes, "smaller_sizes",
                       &smaller_sizes) != 0)
        return fc_fail_at(error, origin, "test %d: %s; keep the fields that `sim --acceptance --json` writes",
                          FC_LEN(tests) + 1, problem.text);
    const int32_t collective = fc_names_find(fc_nccl_collective_names, texts[1]);
    if (collective < 0 || test.nodes < 1 || test.ranks < MAX(test.nodes, 2) || test.ranks > FC_MAX_GPUS ||
        bytes < 1 || bytes > FC_MAX_MESSAGE_BYTES || test.groups < 1 || test.groups > FC_MAX_NODE_GPUS ||
        test.nics < 0 || test.nics > FC_MAX_NODE_NICS || test.spare_nics < 0 ||
        test.spare_nics > FC_MAX_NODE_NICS || test.cover_nodes < 0 || test.cover_nodes > FC_MAX_GPUS)
        return fc_fail_at(error, origin,
                          "test %d is no run that can be made; check its collective, its counts and its bytes",
                          FC_LEN(tests) + 1);
    if (!(gbs[2] > 0 && gbs[2] <= gbs[1] && gbs[1] <= gbs[0] && gbs[0] <= 1e9))
        return fc_fail_at(error, origin,
                          "test %d: the figures must rise from above 0 through reject_gbs and warning_gbs to "
                          "expected_gbs; correct them",
                          FC_LEN(tests) + 1);
    test = (FcAcceptanceTest){g_strdup(texts[0]),
                              (FcCollective)collective,
                              test.nodes,
                              test.ranks,
                              bytes,
                              gbs[0] * FC_GBS,
                              gbs[1] * FC_GBS,
                              gbs[2] * FC_GBS,
                              g_strdup(texts[2] ? texts[2] : ""),
                              g_strdup(texts[3] ? texts[3] : ""),
                              test.groups,
                              test.nics,
                              test.spare_nics,
                              test.cover_nodes,
                              FC_ARRAY_OF(FcSmallerSize)};
    g_array_append_val(tests, test);
    return read_smaller_sizes(smaller_sizes, &test) ||
           fc_fail_at(error, origin,
                      "test %d: smaller_sizes must be pairs of bytes and a share above 0, in falling sizes "
                      "below the test's; correct or remove it",
                      FC_LEN(tests));
}

/* A test that does not say how many nodes it covers is for all that the largest test has: each of them if it
 * takes one or two, and otherwise as many whole parts as they hold. */
static void complete_coverage(GArray *tests)
{
    FcAcceptanceTest *first = FC_ITEMS(tests, FcAcceptanceTest);
    int32_t nodes = 0;
    for (const FcAcceptanceTest *test = first; test < first + tests->len; test++)
        nodes = MAX(nodes, test->nodes);
    for (FcAcceptanceTest *test = first; test < first + tests->len; test++)
        if (test->cover_nodes == 0)
            test->cover_nodes = test->nodes <= 2 ? nodes : nodes - nodes % test->nodes;
}

GArray *fc_acceptance_read(const char *path, GError **error)
{
    static const char remedy[] = "give what `fabricast sim --acceptance --json` printed";
    g_autofree char *text = fc_file_read_text(path, error);
    json_auto_t *root = text ? fc_json_parse(text, path, remedy, error) : NULL;
    if (!root)
        return NULL;
    const json_t *list = json_object_get(root, "tests");
    if (json_array_size(list) == 0)
        fc_fail_at(error, fc_origin(path, 0), "the file lists no \"tests\"; %s", remedy);
    else if (json_integer_value(json_object_get(root, "format")) != 1)
        fc_fail_at(error, fc_origin(path, 0), "its \"format\" is not 1; a newer fabricast may read it");
    else {
        g_autoptr(GArray) tests = fc_acceptance_tests_new();
        for (size_t i = 0; i < json_array_size(list); i++)
            if (!read_test(json_array_get(list, i), tests, fc_origin(path, 0), error))
                return NULL;
        complete_coverage(tests);
        return g_steal_pointer(&tests);
    }
    return NULL;
}
