#include "traces/input.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    BLOCK_BYTES = 1 << 16,
    MOST_GROWTH = 500,
};

struct FcInput {
    gzFile file; /* zlib passes other files through */
    FcOrigin origin;
    int64_t file_bytes;
    GString *buffer;
    size_t consumed; /* of the buffer */
    bool has_ended;
    bool has_lone_returns; /* as its line ends */
    const char *encoding;  /* NULL where no conversion is needed */
    GString *unconverted;  /* a character that a block's end has split */
};

static bool fail_in_zlib(FcInput *input, int code, GError **error)
{
    const FcOrigin origin = {input->origin.file, 0};
    if (code == Z_ERRNO)
        return fc_fail_at(error, origin, "%s; give a readable file", g_strerror(errno));
    return fc_fail_at(error, origin, "the gzip file is %s; copy or record it again",
                      code == Z_BUF_ERROR ? "cut off" : "damaged");
}

static bool append_converted(FcInput *input, const char *block, int count, GError **error)
{
    GString *raw = g_string_append_len(input->unconverted, block, count);
    gsize used = 0;
    gsize length = 0;
    g_autofree char *text =
        g_convert(raw->str, (gssize)raw->len, "UTF-8", input->encoding, &used, &length, NULL);
    if (!text || (input->has_ended && used < raw->len))
        return fc_fail_at(error, fc_origin(input->origin.file, 0),
                          "the UTF-16 text is damaged or cut off; save it as UTF-8");
    g_string_erase(raw, 0, (gssize)used);
    g_string_append_len(input->buffer, text, (gssize)length);
    return true;
}

/* Some spreadsheets end lines with CR alone. Control characters, LF among them, mark a file of another kind. */
static bool has_lone_returns(const GString *head)
{
    for (const char *c = head->str; c < head->str + head->len; c++)
        if (g_ascii_iscntrl(*c) && *c != '\r' && *c != '\t')
            return false;
    return strchr(head->str, '\r');
}

static bool read_block(FcInput *input, GError **error)
{
    char block[BLOCK_BYTES];
    const size_t old_length = input->buffer->len;
    const bool is_first = gztell(input->file) == 0;
    const int count = gzread(input->file, block, sizeof block);
    int code = Z_OK;
    gzerror(input->file, &code);
    if (code != Z_OK)
        return fail_in_zlib(input, code, error);
    if (!gzdirect(input->file) && gztell(input->file) > MOST_GROWTH * input->file_bytes)
        return fc_fail_at(error, fc_origin(input->origin.file, 0),
                          "the gzip file grows past the limit of %d-fold; if it is a trace, unpack it first",
                          MOST_GROWTH);
    input->has_ended = count < BLOCK_BYTES;
    if (is_first && count >= 2 && (memcmp(block, "\xff\xfe", 2) == 0 || memcmp(block, "\xfe\xff", 2) == 0))
        input->encoding = block[0] == '\xff' ? "UTF-16LE" : "UTF-16BE";
    if (!input->encoding)
        g_string_append_len(input->buffer, block, count);
    else if (!append_converted(input, block, count, error))
        return false;
    if (is_first && g_str_has_prefix(input->buffer->str, "\xef\xbb\xbf"))
        input->consumed = 3;
    input->has_lone_returns |= is_first && has_lone_returns(input->buffer);
    if (input->has_lone_returns)
        g_strdelimit(input->buffer->str + old_length, "\r", '\n');
    return true;
}

static FcBytes waiting(const FcInput *input)
{
    return (FcBytes){input->buffer->str + input->consumed, input->buffer->len - input->consumed};
}

static bool fill(FcInput *input, size_t count, GError **error)
{
    while (waiting(input).length < count && !input->has_ended) {
        g_string_erase(input->buffer, 0, (gssize)input->consumed);
        input->consumed = 0;
        if (!read_block(input, error))
            return false;
    }
    return true;
}

FcInput *fc_input_open(const char *path, GError **error)
{
    const FcOrigin origin = fc_origin(path, 0);
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    /* A file is opened once to find its format and again to be read, which a pipe does not allow. */
    if (exists && !S_ISREG(status.st_mode)) {
        fc_fail_at(error, origin, "this is not a plain file; save the trace to one");
        return NULL;
    }
    gzFile file = exists ? gzopen(path, "rb") : NULL;
    if (!file) {
        fc_fail_at(error, origin, "%s; check the path", g_strerror(errno));
        return NULL;
    }
    const FcInput input = {file, origin, status.st_size, g_string_new(NULL), .unconverted = g_string_new(NULL)};
    return FC_COPY(FcInput, &input, 1);
}

void fc_input_close(FcInput *input)
{
    if (!input)
        return;
    gzclose(input->file);
    g_string_free(input->buffer, TRUE);
    g_string_free(input->unconverted, TRUE);
    g_free(input);
}

bool fc_input_peek(FcInput *input, FcBytes *head, GError **error)
{
    if (!fill(input, BLOCK_BYTES, error))
        return false;
    *head = waiting(input);
    return true;
}

bool fc_input_take(FcInput *input, size_t count, FcBytes *taken, GError **error)
{
    if (count > FC_LONGEST_VALUE_BYTES)
        return fc_fail_at(error, input->origin,
                          "a record is past the limit of 16 MiB; check that the file is not damaged");
    if (!fill(input, count, error))
        return false;
    *taken = (FcBytes){waiting(input).bytes, MIN(waiting(input).length, count)};
    input->consumed += taken->length;
    return true;
}

bool fc_input_line(FcInput *input, char **line, GError **error)
{
    *line = NULL;
    size_t length = 0;
    const char *end = NULL;
    while (!end && length <= FC_LONGEST_VALUE_BYTES) {
        if (!fill(input, length + 1, error))
            return false;
        const FcBytes rest = waiting(input);
        if (rest.length == length)
            break;
        end = memchr(rest.bytes + length, '\n', rest.length - length);
        length = end ? (size_t)(end - rest.bytes) : rest.length;
    }
    if (!end && length == 0)
        return true;
    input->origin.line += input->origin.line < INT32_MAX ? 1 : 0;
    if (length > FC_LONGEST_VALUE_BYTES)
        return fc_fail_at(error, input->origin,
                          "the line is past the limit of 16 MiB; check that this is the right file");
    char *text = input->buffer->str + input->consumed;
    input->consumed += length + (end ? 1 : 0);
    while (length > 0 && text[length - 1] == '\r')
        length--;
    for (char *zero = text; (zero = memchr(zero, 0, length - (size_t)(zero - text)));)
        *zero = ' ';
    text[length] = '\0';
    *line = text;
    return true;
}

FcOrigin fc_input_origin(const FcInput *input)
{
    return input->origin;
}
