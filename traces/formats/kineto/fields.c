/* The numbers, times and tensor sizes in a profiler's records. */
#include <math.h>

#include "base/names.h"
#include "topologies/node.h"
#include "traces/formats/kineto/profile.h"

/* Beyond the epoch's microseconds, yet sums and differences of nanoseconds fit in 64 bits. */
#define LATEST_US 4e15
#define LONGEST_US 1e12

static bool fail_value(const FcRecord *record, FcKey key, const char *expected, GError **error)
{
    const char *text = fc_record_text(record, key);
    return fc_fail_at(error, record->origin, "\"%s\" is %s%.40s, but must be %s; export the trace again",
                      fc_key_names[key], *text ? "" : "missing", text, expected);
}

/* A tool that rewrote the trace may have made 7.0 of 7. */
static bool parse_whole(const char *text, int64_t *value)
{
    double real = 0;
    if (fc_parse_integer(text, value))
        return true;
    if (!fc_parse_real(text, &real) || real != floor(real) || fabs(real) > 0x1p53)
        return false;
    *value = (int64_t)real;
    return true;
}

bool fc_record_integer(const FcRecord *record, FcKey key, int64_t max, int64_t *value, GError **error)
{
    const char *text = fc_record_text(record, key);
    *value = FC_UNKNOWN;
    if (*text && (!parse_whole(text, value) || *value > max)) {
        g_autofree char *expected = g_strdup_printf("a whole number up to %" PRId64, max);
        return fail_value(record, key, expected, error);
    }
    *value = MAX(*value, FC_UNKNOWN);
    return true;
}

static bool read_time(const FcRecord *record, FcKey key, double max_us, int64_t *time_ns, GError **error)
{
    const char *text = fc_record_text(record, key);
    double time_us = 0;
    if (!fc_parse_real(text, &time_us) || !(time_us >= 0 && time_us <= max_us))
        return fail_value(record, key, "a time in microseconds", error);
    /* A double is too coarse for a fraction of a microsecond since the epoch. */
    char *fraction = NULL;
    const int64_t whole_us = g_ascii_strtoll(text, &fraction, 10);
    *time_ns = strpbrk(fraction, "eE") ? llround(time_us * 1e3)
                                       : whole_us * 1000 + llround(g_ascii_strtod(fraction, NULL) * 1e3);
    return true;
}

bool fc_record_span(const FcRecord *record, FcHostSpan *span, GError **error)
{
    int64_t duration_ns = 0;
    if (!read_time(record, FC_KEY_START, LATEST_US, &span->start_ns, error) ||
        !read_time(record, FC_KEY_DURATION, LONGEST_US, &duration_ns, error))
        return false;
    span->end_ns = span->start_ns + duration_ns;
    span->thread = (intptr_t)fc_intern_string(fc_record_text(record, FC_KEY_THREAD));
    return true;
}

bool fc_list_next(const char **text, int64_t *value)
{
    const char *digits = strpbrk(*text, "0123456789");
    if (!digits)
        return false;
    char *end = NULL;
    *value = g_ascii_strtoll(digits, &end, 10);
    *text = end + strspn(end, *end == '.' && end[1] == '0' ? ".0" : "");
    return true;
}

/* Takes both PyTorch's names and those of C++. Returns 0 for another. */
static int64_t element_bytes(const char *type)
{
    static const char *const by_log2[][8] = {
        {"byte", "char", "bool", "unsigned char", "signed char"},
        {"half", "bfloat16", "short", "short int", "uint16"},
        {"float", "int", "uint32", "unsigned int", "complexhalf"},
        {"double", "long", "long int", "long long", "uint64", "complexfloat", "complex<float>"},
        {"complexdouble", "complex<double>"},
    };
    type += g_str_has_prefix(type, "c10::") ? strlen("c10::") : 0;
    for (int32_t i = 0; i < FC_COUNT(by_log2); i++)
        if (fc_names_find(by_log2[i], type) >= 0)
            return INT64_C(1) << i;
    return g_str_has_prefix(type, "Float8_") || g_str_has_prefix(type, "Float4_") ? 1 : 0;
}

static bool set_bytes(const FcRecord *record, double bytes, FcCallInfo *note, GError **error)
{
    if (!(bytes <= (double)FC_TIB))
        return fc_fail_at(error, record->origin,
                          "the message is past the limit of 1 TiB; check that the file is not damaged");
    note->bytes = (int64_t)bytes;
    return true;
}

static bool holds_different_numbers(const char *list)
{
    int64_t first = 0;
    if (fc_list_next(&list, &first))
        for (int64_t next = 0; fc_list_next(&list, &next);)
            if (next != first)
                return true;
    return false;
}

static FcCallInfo blank_note(const char *name)
{
    const char *none = fc_intern_string("");
    return (FcCallInfo){.name = fc_intern_string(name),
                        .bytes = FC_UNKNOWN,
                        .sequence = FC_UNKNOWN,
                        .peer = FC_UNKNOWN,
                        .group = {none, none, none, FC_UNKNOWN, FC_UNKNOWN, FC_UNKNOWN}};
}

bool fc_record_arguments(const FcRecord *record, FcCallInfo *note, GError **error)
{
    *note = blank_note(fc_record_text(record, FC_KEY_COLLECTIVE));
    const bool receives = g_str_has_prefix(note->name, "recv");
    const FcKey name_key = *fc_record_text(record, FC_KEY_GROUP_NAME) ? FC_KEY_GROUP_NAME : FC_KEY_GROUP_ID;
    FcGroupInfo *group = &note->group;
    group->name = fc_intern_string(fc_record_text(record, name_key));
    group->description = fc_intern_string(fc_record_text(record, FC_KEY_GROUP_DESCRIPTION));
    group->ranks = fc_intern_string(fc_record_text(record, FC_KEY_GROUP_RANKS));
    note->is_uneven = holds_different_numbers(fc_record_text(record, FC_KEY_SPLITS));
    int64_t elements = 0;
    if (!fc_record_span(record, &note->span, error) ||
        !fc_record_integer(record, receives ? FC_KEY_OUT_ELEMENTS : FC_KEY_IN_ELEMENTS, INT64_MAX, &elements,
                           error) ||
        !fc_record_integer(record, receives ? FC_KEY_SOURCE : FC_KEY_DESTINATION, FC_MAX_GPUS, &note->peer,
                           error) ||
        !fc_record_integer(record, FC_KEY_SEQUENCE, INT64_MAX, &note->sequence, error) ||
        !fc_record_integer(record, FC_KEY_GROUP_SIZE, FC_MAX_GPUS, &group->size, error) ||
        !fc_record_integer(record, FC_KEY_GROUP_START, FC_MAX_GPUS, &group->first_rank, error) ||
        !fc_record_integer(record, FC_KEY_GROUP_STRIDE, FC_MAX_GPUS, &group->stride, error))
        return false;
    const int64_t each_bytes = element_bytes(fc_record_text(record, FC_KEY_ELEMENT_TYPE));
    return elements == FC_UNKNOWN || each_bytes == 0 ||
           set_bytes(record, (double)elements * (double)each_bytes, note, error);
}

bool fc_record_annotation(const FcRecord *record, FcCallInfo *note, GError **error)
{
    *note = blank_note(fc_record_text(record, FC_KEY_NAME) + strlen("nccl:"));
    if (!fc_record_span(record, &note->span, error))
        return false;
    const char *types = fc_record_text(record, FC_KEY_TYPES);
    const char *shapes = fc_record_text(record, FC_KEY_DIMENSIONS);
    if (types[0] != '[' || shapes[0] != '[')
        return true;
    /* A call on a list of tensors has an input for each. */
    double bytes = 0;
    int32_t inputs = 0;
    for (const char *type = types + 1, *end = NULL; (end = strchr(type, ',')); type = end + 1, inputs++) {
        g_autofree char *name = g_strndup(type, (gsize)(end - type));
        const char *shape_end = strchr(shapes, ']');
        double input_bytes = (double)element_bytes(name);
        if (input_bytes == 0 || !shape_end)
            return true;
        g_autofree char *shape = g_strndup(shapes, (gsize)(shape_end - shapes));
        const char *extents = shape;
        for (int64_t extent = 0; fc_list_next(&extents, &extent);)
            input_bytes *= (double)extent;
        shapes = shape_end + 1;
        bytes += input_bytes;
    }
    return inputs == 0 || set_bytes(record, bytes, note, error);
}
