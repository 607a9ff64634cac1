#include "planner/export_hostfile.h"

char *fc_export_hostfile(const FcCluster *cluster, const GArray *nodes, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcJob) job = fc_job_new_on(cluster, FC_ITEMS(nodes, int32_t), FC_LEN(nodes), error);
    if (!job)
        return NULL;
    GString *text = g_string_new(NULL);
    for (const FcRank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        g_autofree char *name = fc_cluster_node_name(cluster, rank->node);
        g_string_append_printf(text, "%s\n", name);
        if (!cluster->nodes[rank->node].name)
            fc_warn(warnings,
                    "nodes without names are written as node0, node1, ...; give the real ones with --names");
    }
    return g_string_free(text, FALSE);
}

/* The length of a name without the number that ends it. */
static size_t stem_of(const char *name)
{
    enum {
        MOST_DIGITS = 18
    };
    size_t stem = strlen(name);
    while (stem > 0 && g_ascii_isdigit(name[stem - 1]) && strlen(name + stem) < MOST_DIGITS)
        stem--;
    return stem;
}

static bool shares_stem(const char *name, const char *other)
{
    const size_t stem = stem_of(name);
    return other && name[stem] && other[stem_of(other)] && stem == stem_of(other) &&
           strncmp(name, other, stem) == 0;
}

/* Whether a range that starts with the number `first` has `next` that many steps on. */
static bool continues(const char *first, int64_t steps, const char *next)
{
    g_autofree char *expected =
        g_strdup_printf("%0*" PRId64, (int)strlen(first), (int64_t)g_ascii_strtoll(first, NULL, 10) + steps);
    return strcmp(expected, next) == 0;
}

static void append_numbers(GString *text, char *const *names, int32_t count, size_t stem)
{
    for (int32_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && continues(names[first] + stem, end - first, names[end] + stem))
            end++;
        g_string_append_printf(text, "%c%s", first ? ',' : '[', names[first] + stem);
        if (end - first > 1)
            g_string_append_printf(text, "-%s", names[end - 1] + stem);
    }
    g_string_append_c(text, ']');
}

char *fc_hostlist_of(const FcCluster *cluster, const GArray *nodes)
{
    g_auto(GStrv) names = FC_NEW(char *, nodes->len + 1);
    for (int32_t i = 0; i < FC_LEN(nodes); i++)
        names[i] = fc_cluster_node_name(cluster, g_array_index(nodes, int32_t, i));
    GString *text = g_string_new(NULL);
    for (int32_t first = 0, end = 1; names[first]; first = end++) {
        while (shares_stem(names[first], names[end]))
            end++;
        const size_t stem = end - first > 1 ? stem_of(names[first]) : strlen(names[first]);
        g_string_append_printf(text, "%s%.*s", first ? "," : "", (int)stem, names[first]);
        if (end - first > 1)
            append_numbers(text, names + first, end - first, stem);
    }
    return g_string_free(text, FALSE);
}
