#include "traces/formats/text_groups.h"

#include "base/names.h"
#include "base/units.h"
#include "topologies/node.h"
#include "traces/formats/tiling.h"

enum {
    MAX_MEMBERS = 8 * FC_MAX_GPUS
};

typedef struct {
    int32_t process_groups;
    int32_t rank;
} Place;

/* Indexes the newest group set. Returns a rank that it holds twice, or -1. */
static int32_t index_process_groups(FcTextGroups *groups)
{
    const int32_t number = FC_LEN(groups->first_place);
    const FcProcessGroups *process_groups = fc_workload_process_groups(groups->workload, number);
    const int32_t first = groups->places->count;
    g_array_append_val(groups->first_place, first);
    g_ptr_array_insert(groups->names, number, (gpointer)process_groups->name);
    for (int32_t i = 0; i < process_groups->group_count * process_groups->size; i++)
        if (fc_intern(groups->places, &(Place){number, process_groups->ranks[i]}) != first + i)
            return process_groups->ranks[i];
    return -1;
}

void fc_text_groups_init(FcTextGroups *groups, const char *path, int32_t rank_count)
{
    g_autofree char *name = g_path_get_basename(path);
    *groups = (FcTextGroups){fc_workload_new(name, rank_count), g_ptr_array_new(), fc_intern_new(sizeof(Place)),
                             FC_ARRAY_OF(int32_t)};
    g_ptr_array_add(groups->names, NULL);
    fc_tile_process_groups(groups->workload, "world", FC_DIMENSION_OTHER, rank_count, 1);
    index_process_groups(groups);
}

void fc_text_groups_clear(FcTextGroups *groups)
{
    g_clear_pointer(&groups->workload, fc_workload_free);
    g_clear_pointer(&groups->names, g_ptr_array_unref);
    g_clear_pointer(&groups->places, fc_intern_free);
    g_clear_pointer(&groups->first_place, g_array_unref);
}

int32_t fc_text_groups_place(const FcTextGroups *groups, int32_t process_groups, int32_t rank)
{
    const int32_t place = fc_intern_find(groups->places, &(Place){process_groups, rank});
    return place < 0 ? -1 : place - FC_ITEMS(groups->first_place, int32_t)[process_groups];
}

/* Cuts `text` at `mark` and reads what follows, if it is there. */
static bool cut_number(char *text, char mark, int64_t *value)
{
    char *cut = strchr(text, mark);
    if (!cut)
        return true;
    *cut = '\0';
    return fc_parse_integer(cut + 1, value) && *value >= 0;
}

bool fc_text_ranks(const char *list, int32_t rank_count, FcOrigin origin, GArray *ranks, GError **error)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (char **item = items; *item; item++) {
        int64_t first = 0;
        int64_t last = -1;
        int64_t step = 1;
        if (!cut_number(*item, ':', &step) || !cut_number(*item, '-', &last) ||
            !fc_parse_integer(*item, &first) || step < 1 || step > FC_MAX_GPUS || (last >= 0 && last < first))
            return fc_fail_at(
                error, origin,
                "\"%.60s\" is not a list of ranks; write it without blanks, like 0-3, 0,4 or 0-15:4", list);
        last = MAX(last, first);
        if (last >= rank_count)
            return fc_fail_at(error, origin,
                              "there is no rank %" PRId64
                              " among %d; ranks count from 0, and the \"ranks\" line "
                              "or else the job says how many there are",
                              last, rank_count);
        for (int64_t rank = first; rank <= last; rank += step)
            g_array_append_val(ranks, (int32_t){(int32_t)rank});
        if (FC_LEN(ranks) > 2 * rank_count)
            return fc_fail_at(error, origin, "the line names more ranks than there are; name each once");
    }
    return true;
}

bool fc_text_is_flag(const char *word)
{
    return fc_names_find(FC_NAMES("grouped", "copy-engines"), word) >= 0;
}

bool fc_text_fields(char **words, const char *const *known, const char *owner, FcOrigin origin,
                    FcSettings *fields, GError **error)
{
    for (; *words; words++) {
        const char *equals = strchr(*words, '=');
        g_autofree char *key = g_ascii_strdown(*words, equals ? equals - *words : -1);
        if (fc_settings_find(fields, key))
            return fc_fail_at(error, origin, "\"%s\" is given twice; remove one", key);
        fc_settings_set(fields, key, equals ? equals + 1 : "true", origin);
        if (!fc_settings_check_names(fields, known, owner, "field", error))
            return false;
        if (equals ? !equals[1] : !fc_text_is_flag(key))
            return fc_fail_at(error, origin, "\"%s\" has no value; write %s=VALUE without blanks", key, key);
    }
    return true;
}

static bool add_tiled(FcWorkload *workload, char **words, FcParallelDimension dimension, FcOrigin origin,
                      GError **error)
{
    static const char *const known[] = {"size", "stride", NULL};
    g_autoptr(FcSettings) fields = fc_settings_new();
    int32_t size = 0;
    int32_t stride = 1;
    if (!fc_text_fields(words + 1, known, "a group", origin, fields, error) ||
        !fc_settings_integer(fields, "size", 1, FC_MAX_GPUS, &size, error) ||
        !fc_settings_integer(fields, "stride", 1, FC_MAX_GPUS, &stride, error))
        return false;
    return fc_tile_process_groups(workload, words[0], dimension, size ? size : workload->rank_count / stride,
                                  stride) >= 0 ||
           fc_fail_at(error, origin, "such groups do not fill %d ranks; make size times stride divide that",
                      workload->rank_count);
}

static bool add_listed(FcWorkload *workload, char **words, FcParallelDimension dimension, FcOrigin origin,
                       GError **error)
{
    g_autoptr(GArray) ranks = FC_ARRAY_OF(int32_t);
    int32_t size = 0;
    int32_t count = 0;
    for (; words[count + 1]; count++) {
        if (!fc_text_ranks(words[count + 1], workload->rank_count, origin, ranks, error))
            return false;
        size = count ? size : FC_LEN(ranks);
        if (FC_LEN(ranks) - count * size != size)
            return fc_fail_at(error, origin,
                              "%.60s does not have %d ranks like the first group; give it a line of its own",
                              words[count + 1], size);
    }
    fc_workload_add_process_groups(workload, words[0], dimension, FC_ITEMS(ranks, int32_t), count, size);
    return true;
}

bool fc_text_groups_add(FcTextGroups *groups, char **words, FcOrigin origin, GError **error)
{
    if (!words[0] || !words[1] || !g_ascii_isalpha(words[0][0]) || strchr(words[0], '=') ||
        g_ascii_strcasecmp(words[0], "grouped") == 0)
        return fc_fail_at(error, origin, "a group needs a name and ranks; write it like \"group tp 0-3 4-7\"");
    if (fc_names_find((const char *const *)groups->names->pdata, words[0]) >= 0)
        return fc_fail_at(error, origin, "there is already a group \"%s\"; choose another name", words[0]);
    if (groups->places->count > MAX_MEMBERS)
        return fc_fail_at(error, origin, "the groups are past the limit of %d members in all; use fewer",
                          MAX_MEMBERS);
    const FcParallelDimension dimension =
        (FcParallelDimension)MAX(fc_names_find(fc_dimension_names, words[0]), FC_DIMENSION_OTHER);
    if (!(strchr(words[1], '=') ? add_tiled : add_listed)(groups->workload, words, dimension, origin, error))
        return false;
    const int32_t twice = index_process_groups(groups);
    return twice < 0 ||
           fc_fail_at(error, origin, "rank %d is in \"%s\" twice; name each rank once", twice, words[0]);
}

bool fc_text_groups_route(FcTextGroups *groups, const FcSettings *fields, FcOrigin origin, FcOp *call,
                          GError **error)
{
    FcProcessGroups *set = &FC_ITEMS(groups->workload->group_sets, FcProcessGroups)[call->process_groups];
    FcExpertRouting routing;
    if (!fc_routing_read(fields, origin, &routing, &call->bytes, error))
        return false;
    if (set->routing.experts > 0 && fc_routing_hash(&set->routing) != fc_routing_hash(&routing)) {
        g_autofree char *earlier = fc_routing_text(&set->routing);
        return fc_fail_at(error, origin,
                          "an earlier line routes tokens on \"%s\" with %s; repeat those fields, or define "
                          "another group for this line",
                          set->name, earlier);
    }
    set->routing = routing;
    call->duration_s = -1;
    return true;
}
