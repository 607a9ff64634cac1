#include "traces/formats/kineto/json.h"

#include <yajl/yajl_parse.h>

enum {
    MAX_DEPTH = 64,
    BLOCK_BYTES = 1 << 16,
    NO_KEY = -1,
};

const char *const fc_key_names[FC_KEY_COUNT] = {
    [FC_KEY_PHASE] = "ph",
    [FC_KEY_CATEGORY] = "cat",
    [FC_KEY_NAME] = "name",
    [FC_KEY_THREAD] = "tid",
    [FC_KEY_START] = "ts",
    [FC_KEY_DURATION] = "dur",
    [FC_KEY_DEVICE] = "device",
    [FC_KEY_STREAM] = "stream",
    [FC_KEY_CORRELATION] = "correlation",
    [FC_KEY_GRID] = "grid",
    [FC_KEY_AWAITED_STREAM] = "wait_on_stream",
    [FC_KEY_AWAITED_RECORD] = "wait_on_cuda_event_record_corr_id",
    [FC_KEY_DIMENSIONS] = "Input Dims",
    [FC_KEY_TYPES] = "Input type",
    [FC_KEY_COLLECTIVE] = "Collective name",
    [FC_KEY_IN_ELEMENTS] = "In msg nelems",
    [FC_KEY_OUT_ELEMENTS] = "Out msg nelems",
    [FC_KEY_ELEMENT_TYPE] = "dtype",
    [FC_KEY_SPLITS] = "In split size",
    [FC_KEY_SEQUENCE] = "Seq",
    [FC_KEY_SOURCE] = "Src Rank",
    [FC_KEY_DESTINATION] = "Dst Rank",
    [FC_KEY_GROUP_NAME] = "Process Group Name",
    [FC_KEY_GROUP_ID] = "Process Group ID",
    [FC_KEY_GROUP_DESCRIPTION] = "Process Group Description",
    [FC_KEY_GROUP_RANKS] = "Process Group Ranks",
    [FC_KEY_GROUP_SIZE] = "Group size",
    [FC_KEY_GROUP_START] = "Global rank start",
    [FC_KEY_GROUP_STRIDE] = "Global rank stride",
    [FC_KEY_RANK] = "rank",
    [FC_KEY_WORLD_SIZE] = "world_size",
    [FC_KEY_CONFIG_NAME] = "pg_name",
    [FC_KEY_CONFIG_DESCRIPTION] = "pg_desc",
    [FC_KEY_CONFIG_SIZE] = "pg_size",
    [FC_KEY_CONFIG_RANKS] = "ranks",
    [FC_KEY_DEVICE_ID] = "id",
    [FC_KEY_DEVICE_NAME] = "name",
};

/* The objects that are looked into. A list is at the place of its items. */
typedef enum {
    IN_OTHER,
    IN_TOP,
    IN_EVENT,
    IN_ARGUMENTS,
    IN_JOB,
    IN_GROUP,
    IN_DEVICE,
    PLACE_COUNT,
} Place;

static const struct {
    const char *key; /* in its parent */
    Place parent;
    FcKey first; /* its keys, and those of the places within it */
    FcKey own_end;
    FcKey end;
    FcRecordKind record;
} places[PLACE_COUNT] = {
    [IN_EVENT] = {"traceEvents", IN_TOP, FC_KEY_PHASE, FC_KEY_DEVICE, FC_KEY_RANK, FC_RECORD_EVENT},
    [IN_ARGUMENTS] = {"args", IN_EVENT, FC_KEY_DEVICE, FC_KEY_RANK, FC_KEY_RANK, FC_RECORD_EVENT},
    [IN_JOB] = {"distributedInfo", IN_TOP, FC_KEY_RANK, FC_KEY_CONFIG_NAME, FC_KEY_DEVICE_ID, FC_RECORD_JOB},
    [IN_GROUP] = {"pg_config", IN_JOB, FC_KEY_CONFIG_NAME, FC_KEY_DEVICE_ID, FC_KEY_DEVICE_ID, FC_RECORD_GROUP},
    [IN_DEVICE] = {"deviceProperties", IN_TOP, FC_KEY_DEVICE_ID, FC_KEY_COUNT, FC_KEY_COUNT, FC_RECORD_DEVICE},
};

typedef struct {
    Place place;
    Place inner; /* of the value being read */
    int32_t key; /* that the value being read is kept under, or NO_KEY */
    bool is_list;
    int32_t line;
} Level;

typedef struct {
    yajl_handle yajl;
    FcRecordSink sink;
    void *context;
    GError **error;
    FcRecord record;
    Level levels[MAX_DEPTH + 1];
    int32_t depth;
    FcBytes block;
    size_t counted; /* bytes of the block whose line ends are in `origin` */
    FcOrigin origin;
    size_t token_bytes; /* of the blocks in which no token has ended since */
} Parser;

static FcOrigin origin_at(Parser *parser, size_t offset)
{
    const char *end = parser->block.bytes + MIN(offset, parser->block.length);
    for (const char *at = parser->block.bytes + parser->counted;
         at < end && (at = memchr(at, '\n', (size_t)(end - at))); at++)
        parser->origin.line += parser->origin.line < INT32_MAX ? 1 : 0;
    parser->counted = (size_t)(end - parser->block.bytes);
    return parser->origin;
}

static FcOrigin here(Parser *parser)
{
    return origin_at(parser, yajl_get_bytes_consumed(parser->yajl));
}

static bool fail_too_long(Parser *parser)
{
    return fc_fail_at(parser->error, here(parser),
                      "a JSON value is past the limit of 16 MiB; check that the file is not damaged");
}

static int on_text(void *context, const char *text, size_t length)
{
    Parser *parser = context;
    const Level *level = &parser->levels[parser->depth];
    GString *value = level->key == NO_KEY ? NULL : parser->record.values[level->key];
    parser->token_bytes = 0;
    if (length + (value ? value->len : 0) > FC_LONGEST_VALUE_BYTES)
        return fail_too_long(parser);
    if (value)
        g_string_append_len(value, text, (gssize)length);
    if (value && level->is_list && !(length == 1 && text[0] == '['))
        g_string_append_c(value, ',');
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_text(context, (const char *)text, length);
}

static int on_null(void *context)
{
    return on_text(context, "", 0);
}

static int on_boolean(void *context, int value)
{
    return value ? on_text(context, "true", 4) : on_text(context, "false", 5);
}

static bool is_named(const char *name, const unsigned char *text, size_t length)
{
    return length > 0 && name[0] == (char)text[0] && strlen(name) == length && memcmp(name, text, length) == 0;
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    Parser *parser = context;
    Level *level = &parser->levels[parser->depth];
    level->key = NO_KEY;
    level->inner = IN_OTHER;
    for (FcKey key = places[level->place].first; key < places[level->place].own_end; key++) {
        if (is_named(fc_key_names[key], text, length)) {
            level->key = (int32_t)key;
            g_string_truncate(parser->record.values[key], 0);
            return true;
        }
    }
    for (Place place = IN_EVENT; place < PLACE_COUNT; place++)
        if (places[place].parent == level->place && is_named(places[place].key, text, length))
            level->inner = place;
    return true;
}

static bool descend(Parser *parser, Level level)
{
    if (parser->depth == MAX_DEPTH)
        return fc_fail_at(parser->error, here(parser),
                          "the JSON nests past the limit of %d deep; check that the file is not damaged",
                          MAX_DEPTH);
    parser->levels[++parser->depth] = level;
    return true;
}

static bool is_record(Place place)
{
    return place >= IN_EVENT && place != IN_ARGUMENTS;
}

static int on_object(void *context)
{
    Parser *parser = context;
    const Place place = parser->levels[parser->depth].inner;
    if (!is_record(place))
        return descend(parser, (Level){place, IN_OTHER, NO_KEY, false, 0});
    for (FcKey key = places[place].first; key < places[place].end; key++)
        if (parser->record.values[key]->len > 0)
            g_string_truncate(parser->record.values[key], 0);
    return descend(parser, (Level){place, IN_OTHER, NO_KEY, false, here(parser).line});
}

static int on_object_end(void *context)
{
    Parser *parser = context;
    const Level *level = &parser->levels[parser->depth--];
    parser->token_bytes = 0;
    if (!is_record(level->place))
        return true;
    parser->record.kind = places[level->place].record;
    parser->record.origin = (FcOrigin){parser->origin.file, level->line};
    return parser->sink(&parser->record, parser->context, parser->error);
}

static int on_list(void *context)
{
    Parser *parser = context;
    Level level = parser->levels[parser->depth];
    level.is_list = true;
    return on_text(parser, "[", 1) && descend(parser, level);
}

static int on_list_end(void *context)
{
    ((Parser *)context)->depth--;
    return on_text(context, "]", 1);
}

static bool fail_in_yajl(Parser *parser)
{
    unsigned char *cause = yajl_get_error(parser->yajl, 0, NULL, 0);
    fc_fail_at(parser->error, here(parser), "this is not valid JSON (%s); export the trace again",
               g_strchomp((char *)cause));
    yajl_free_error(parser->yajl, cause);
    return false;
}

static bool parse(Parser *parser, FcInput *input)
{
    do {
        /* yajl scans an unfinished token again with each block, so blocks grow with it. */
        const size_t wanted = MAX(parser->token_bytes, BLOCK_BYTES);
        if (!fc_input_take(input, MIN(wanted, FC_LONGEST_VALUE_BYTES), &parser->block, parser->error))
            return false;
        parser->token_bytes += parser->block.length;
        parser->counted = 0;
        const yajl_status status =
            yajl_parse(parser->yajl, (const unsigned char *)parser->block.bytes, parser->block.length);
        if (status != yajl_status_ok)
            return status == yajl_status_error && fail_in_yajl(parser);
        /* yajl would gather a token of any length. */
        if (parser->token_bytes > FC_LONGEST_VALUE_BYTES)
            return fail_too_long(parser);
        origin_at(parser, parser->block.length);
    } while (parser->block.length > 0);
    if (parser->depth > 0)
        return fc_fail_cut_off(
            parser->error, parser->origin,
            "the file is cut off before its JSON ends; copy it again, or let the profiler finish");
    return true;
}

bool fc_kineto_stream(FcInput *input, FcRecordSink sink, void *context, GError **error)
{
    static const yajl_callbacks callbacks = {on_null,       on_boolean, NULL,       NULL,
                                             on_text,       on_string,  on_object,  on_key,
                                             on_object_end, on_list,    on_list_end};
    Parser parser = {
        .sink = sink, .context = context, .error = error, .origin = {fc_input_origin(input).file, 1}};
    parser.levels[0] = (Level){IN_OTHER, IN_TOP, NO_KEY, false, 0};
    for (FcKey key = 0; key < FC_KEY_COUNT; key++)
        parser.record.values[key] = g_string_new(NULL);
    parser.yajl = yajl_alloc(&callbacks, NULL, &parser);
    /* The profiler copies names from the program as they are, in any encoding. */
    yajl_config(parser.yajl, yajl_dont_validate_strings, 1);
    const bool parsed = parse(&parser, input);
    yajl_free(parser.yajl);
    for (FcKey key = 0; key < FC_KEY_COUNT; key++)
        g_string_free(parser.record.values[key], TRUE);
    return parsed;
}
