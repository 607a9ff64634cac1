/* Finds the members of each call's process group, and completes groups into group sets that cover the job. */
#include "base/intern.h"
#include "base/names.h"
#include "traces/formats/kineto/profile.h"
#include "traces/formats/tiling.h"

typedef struct {
    FcWorkload *workload;
    FcWarnings *warnings;
    bool has_every_rank;
    GHashTable *process_groups_of_key; /* by a group's name and members, and by a group set's shape */
    GHashTable *same_group_counts; /* how many groups have been seen with the same description and members */
} Finder;

/* What one group note comes to. */
typedef struct {
    FcOpaqueReason lack;
    int32_t process_groups;
} Found;

static FcParallelDimension dimension_of(const char *description)
{
    /* Megatron's names (EXPERT_DATA_PARALLEL_GROUP) and those of device meshes (mesh_dp_shard) */
    static const struct {
        FcParallelDimension dimension;
        const char *words[8];
    } dimensions[] = {
        {FC_DIMENSION_DATA, {"data", "dp", "ddp", "fsdp", "replicate", "shard"}},
        {FC_DIMENSION_PIPELINE, {"pipeline", "pp"}},
        {FC_DIMENSION_TENSOR, {"tensor", "tp"}},
        {FC_DIMENSION_CONTEXT, {"context", "cp"}},
        {FC_DIMENSION_EXPERT, {"expert", "ep"}},
    };
    g_auto(GStrv) words = g_strsplit_set(description, "_-: ", -1);
    for (int32_t i = 0; i < FC_COUNT(dimensions); i++)
        for (char **word = words; *word; word++)
            if (fc_names_find(dimensions[i].words, *word) >= 0)
                return dimensions[i].dimension;
    return FC_DIMENSION_OTHER;
}

static void add_member(GArray *members, int64_t rank)
{
    const int32_t member = (int32_t)MIN(rank, INT32_MAX);
    g_array_append_val(members, member);
}

/* Leaves `members` empty where the note does not tell. */
static void list_members(const FcGroupInfo *note, int32_t rank, int32_t world_size, GArray *members)
{
    const char *cut = strstr(note->ranks, "...");
    const char *text = note->ranks;
    for (int64_t member = 0; fc_list_next(&text, &member) && (!cut || text <= cut);)
        add_member(members, member);
    if (!cut && FC_LEN(members) > 0)
        return;

    int64_t first = note->first_rank;
    int64_t stride = note->stride;
    if (note->size == world_size || note->size == 1) {
        first = note->size == 1 ? rank : 0;
        stride = 1;
    } else if (FC_LEN(members) > 1) {
        first = FC_ITEMS(members, int32_t)[0];
        stride = fc_stride_of(FC_ITEMS(members, int32_t), FC_LEN(members));
    }
    g_array_set_size(members, 0);
    int64_t last = 0;
    if (first < 0 || stride <= 0 ||
        (cut && fc_list_next(&cut, &last) && last != first + stride * (note->size - 1)))
        return;
    for (int64_t i = 0; i < note->size; i++)
        add_member(members, first + stride * i);
}

static bool is_possible(const GArray *members, int32_t rank, int32_t world_size)
{
    g_autofree bool *is_member = FC_NEW(bool, world_size);
    for (int32_t i = 0; i < FC_LEN(members); i++) {
        const int32_t member = FC_ITEMS(members, int32_t)[i];
        if (member >= world_size || is_member[member])
            return false;
        is_member[member] = true;
    }
    return is_member[rank];
}

static int32_t look_up(GHashTable *table, const char *key)
{
    const int32_t *number = g_hash_table_lookup(table, key);
    return number ? *number : FC_UNKNOWN;
}

static int32_t remember(GHashTable *table, const char *key, int32_t number)
{
    g_hash_table_insert(table, g_strdup(key), FC_COPY(int32_t, &number, 1));
    return number;
}

/* The group set in which every rank has a group of this size and stride. Groups with the same members are
 * separate communicators, so the nth of them joins the nth such group set. */
static int32_t tiled_process_groups(Finder *finder, const char *label, int32_t first_rank, int32_t size,
                                    int32_t stride)
{
    g_autofree char *twin = g_strdup_printf("%s|%d|%d|%d", label, size, stride, first_rank);
    const int32_t ordinal =
        remember(finder->same_group_counts, twin, look_up(finder->same_group_counts, twin) + 1);
    g_autofree char *shape = g_strdup_printf("shape|%s|%d|%d|%d", label, size, stride, ordinal);
    const int32_t known = look_up(finder->process_groups_of_key, shape);
    if (known != FC_UNKNOWN)
        return known;

    const int32_t world_size = finder->workload->rank_count;
    if (!finder->has_every_rank && size > 1 && size < world_size)
        fc_warn_of_assumption(finder->warnings, FC_COMMAND_LINE,
                              "every rank is assumed to be in a group like \"%s\": %d ranks, %d apart", label,
                              size, stride);
    return remember(finder->process_groups_of_key, shape,
                    fc_tile_process_groups(finder->workload, label, dimension_of(label), size, stride));
}

static Found process_groups_of(Finder *finder, const FcGroupInfo *note, const GArray *members, bool is_pair)
{
    const int32_t *ranks = FC_ITEMS(members, int32_t);
    const int32_t size = FC_LEN(members);
    const int32_t stride = fc_stride_of(ranks, size);
    const bool tiles = !is_pair && stride > 0 && finder->workload->rank_count % (stride * size) == 0 &&
                       ranks[0] % (stride * size) < stride;
    /* A trace that stands for other ranks can only call on groups that those have too. */
    if (!tiles && !finder->has_every_rank)
        return (Found){FC_LACKS_RANKS, 0};

    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_MD5, (const guchar *)ranks, (gsize)size * sizeof *ranks);
    g_autofree char *key = g_strdup_printf("%s|%s|%s", is_pair ? "pair" : "group", note->name, digest);
    int32_t process_groups = look_up(finder->process_groups_of_key, key);
    if (process_groups != FC_UNKNOWN)
        return (Found){FC_LACKS_NOTHING, process_groups};
    const char *label = note->description;
    if (!*label || strcmp(label, "undefined") == 0)
        label = size == finder->workload->rank_count ? "world" : "group";
    process_groups = tiles
                         ? tiled_process_groups(finder, label, ranks[0], size, stride)
                         : fc_workload_add_process_groups(finder->workload, label,
                                                          is_pair ? FC_DIMENSION_PIPELINE : dimension_of(label),
                                                          ranks, 1, size);
    return (Found){FC_LACKS_NOTHING, remember(finder->process_groups_of_key, key, process_groups)};
}

/* pg_config lists a group's members in full, where a call's arguments may cut them short. */
static FcGroupInfo configured(const FcRankProfile *profile, FcGroupInfo note)
{
    for (int32_t i = 0; i < FC_LEN(profile->groups); i++) {
        const FcGroupInfo *group = &FC_ITEMS(profile->groups, FcGroupInfo)[i];
        if (group->name != note.name || (note.size != FC_UNKNOWN && note.size != group->size))
            continue;
        note.size = group->size;
        note.ranks = strpbrk(group->ranks, "0123456789") ? group->ranks : note.ranks;
        note.description = *note.description ? note.description : group->description;
    }
    return note;
}

/* A send and its receive get a group set of their own for each direction, so they match in order like a
 * collective. */
static bool find(Finder *finder, const FcRankProfile *profile, const FcTracedCall *call, FcGroupInfo note,
                 Found *found, GError **error)
{
    const int32_t world_size = finder->workload->rank_count;
    const bool is_pair = call->kind != FC_OP_COLLECTIVE;
    g_autoptr(GArray) members = FC_ARRAY_OF(int32_t);
    note = configured(profile, note);
    if (!is_pair) {
        list_members(&note, profile->rank, world_size, members);
    } else if (call->note->peer != FC_UNKNOWN && call->note->peer != profile->rank) {
        add_member(members, call->kind == FC_OP_SEND ? profile->rank : call->note->peer);
        add_member(members, call->kind == FC_OP_SEND ? call->note->peer : profile->rank);
    }
    if (FC_LEN(members) == 0) {
        *found = (Found){FC_LACKS_GROUP, 0};
        return true;
    }
    if (!is_possible(members, profile->rank, world_size) ||
        (!is_pair && note.size != FC_UNKNOWN && note.size != FC_LEN(members)))
        return fc_fail_at(
            error, fc_origin(profile->file, fc_activity(profile, call->activity)->line),
            "the ranks of this call do not fit its group's size, or rank %d of a job of %d; check "
            "\"distributedInfo\", or without it the number of ranks",
            profile->rank, world_size);
    *found = process_groups_of(finder, &note, members, is_pair);
    return true;
}

static bool names_no_group(const FcTracedCall *call)
{
    if (call->lack || call->kind != FC_OP_COLLECTIVE)
        return false;
    const FcGroupInfo *group = &call->note->group;
    return !*group->name && !*group->ranks && group->size == FC_UNKNOWN;
}

/* Each process group has a stream of its own, so of the streams whose calls name none only one can be that of
 * the whole job. Returns the one with most calls; FC_UNKNOWN if the job is known to have smaller groups. */
static int32_t stream_of_world(const FcRankProfile *profile, int32_t world_size)
{
    for (int32_t i = 0; i < FC_LEN(profile->groups); i++)
        if (FC_ITEMS(profile->groups, FcGroupInfo)[i].size != world_size)
            return FC_UNKNOWN;
    g_autoptr(FcIntern) streams = fc_intern_new(sizeof(int64_t));
    g_autofree int32_t *counts = FC_NEW(int32_t, FC_LEN(profile->calls));
    int32_t busiest = 0;
    for (int32_t i = 0; i < FC_LEN(profile->calls); i++) {
        const FcTracedCall *call = fc_traced_call(profile, i);
        if (!names_no_group(call))
            continue;
        const int32_t stream = fc_intern(streams, &(int64_t){fc_activity(profile, call->activity)->stream});
        if (++counts[stream] > counts[busiest])
            busiest = stream;
    }
    return streams->count > 0 ? (int32_t)FC_INTERNED(streams, int64_t)[busiest] : FC_UNKNOWN;
}

static bool find_group_sets_of(Finder *finder, FcRankProfile *profile, GError **error)
{
    typedef struct {
        FcGroupInfo group;
        int64_t kind;
        int64_t peer;
    } GroupKey;
    g_autoptr(FcIntern) keys = fc_intern_new(sizeof(GroupKey));
    g_autoptr(GArray) found_by_key = FC_ARRAY_OF(Found);
    const int32_t world_size = finder->workload->rank_count;
    const int32_t world_stream = stream_of_world(profile, world_size);
    if (world_stream != FC_UNKNOWN && FC_LEN(profile->groups) == 0)
        fc_warn_of_assumption(
            finder->warnings, FC_COMMAND_LINE,
            "the trace names no process groups, so the calls on its busiest NCCL stream are assumed to span "
            "all %d ranks; if they do not, their times are wrong: record with a newer PyTorch",
            world_size);
    for (int32_t i = 0; i < FC_LEN(profile->calls); i++) {
        FcTracedCall *call = fc_traced_call(profile, i);
        if (call->lack)
            continue;
        const FcActivity *kernel = fc_activity(profile, call->activity);
        GroupKey key = {call->note->group, call->kind, call->note->peer};
        if (names_no_group(call) && kernel->stream == world_stream)
            key.group.size = world_size;
        const int32_t number = fc_intern(keys, &key);
        if (number == FC_LEN(found_by_key)) {
            Found found;
            if (!find(finder, profile, call, key.group, &found, error))
                return false;
            g_array_append_val(found_by_key, found);
        }
        call->lack = FC_ITEMS(found_by_key, Found)[number].lack;
        call->process_groups = FC_ITEMS(found_by_key, Found)[number].process_groups;
        if (!call->lack && call->collective == FC_ALLGATHER)
            call->bytes *= fc_workload_process_groups(finder->workload, call->process_groups)->size;
        if (call->bytes > FC_TIB)
            return fc_fail_at(error, fc_origin(profile->file, kernel->line),
                              "the gathered message is past the limit of 1 TiB; check the size of its group");
    }
    return true;
}

bool fc_kineto_find_group_sets(GPtrArray *profiles, FcWorkload *workload, FcWarnings *warnings, GError **error)
{
    g_autoptr(GHashTable) process_groups_of_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) same_group_counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Finder finder = {workload, warnings, FC_LEN(profiles) == workload->rank_count, process_groups_of_key,
                     same_group_counts};
    for (int32_t i = 0; i < FC_LEN(profiles); i++)
        if (!find_group_sets_of(&finder, profiles->pdata[i], error))
            return false;
    return true;
}
