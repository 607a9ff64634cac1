#include "base/input.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/encoding.h"
#include "base/lock.h"
#include "base/output_guard.h"
#include "base/progress.h"
#include "base/text.h"

enum {
    BLOCK_BYTES = 1 << 16,
    MAX_GROWTH = 500,
    GROWTH_SAMPLE_BYTES = 1 << 22,
    MAX_COUNTED_BYTES = 1 << 26, /* the lines of a larger file are not counted */
};

struct FcInput {
    gzFile file; /* zlib passes other files through */
    FcOrigin origin;
    int64_t file_bytes;
    GString *buffer;
    size_t consumed; /* of the buffer */
    bool has_ended;
    bool needs_cleaning;
    bool has_timestamps;
    GString *uncleaned;   /* a line that a block's end has split */
    const char *encoding; /* NULL unless it is UTF-16 */
    GString *unconverted; /* a character that a block's end has split */
    bool counts_lines;    /* it is a plain file of 8-bit text so far */
    int32_t line_ends;    /* in the blocks read */
    bool ends_within_line;
    char *doing;
    FcMeter *meter; /* of the bytes as they are stored */
};

/* The number of each file's last line, where that line has no end. */
typedef struct {
    pthread_mutex_t lock;
    GHashTable *last_lines; /* by path; 0 where the line is whole */
} Unended;

static void unended_clear(gpointer data)
{
    g_clear_pointer(&((Unended *)data)->last_lines, g_hash_table_unref);
}

static Unended *unended_files(void)
{
    return fc_context_state("fabricast-unended-files", sizeof(Unended), unended_clear);
}

static void record_last_line(const FcInput *input)
{
    Unended *files = unended_files();
    FC_LOCK_BLOCK(&files->lock);
    files->last_lines = files->last_lines ? files->last_lines : g_hash_table_new(g_str_hash, g_str_equal);
    const int32_t line = input->ends_within_line && input->line_ends > 0 ? input->line_ends + 1 : 0;
    g_hash_table_insert(files->last_lines, (gpointer)input->origin.file, GINT_TO_POINTER(line));
}

static void count_lines(FcInput *input, const char *block, size_t length)
{
    input->counts_lines = input->counts_lines && gzdirect(input->file) && !memchr(block, 0, length);
    if (!input->counts_lines)
        return;
    for (const char *at = block; (at = memchr(at, '\n', length - (size_t)(at - block))); at++)
        input->line_ends++;
    if (length > 0)
        input->ends_within_line = block[length - 1] != '\n';
    if (input->has_ended)
        record_last_line(input);
}

void fc_input_note_if_cut_off(GError *error)
{
    const FcOrigin origin = fc_error_origin(error);
    Unended *files = unended_files();
    FC_LOCK_BLOCK(&files->lock);
    const int32_t last_line = files->last_lines && origin.file
                                  ? GPOINTER_TO_INT(g_hash_table_lookup(files->last_lines, origin.file))
                                  : 0;
    if (error->code != FC_ERROR_INPUT || last_line == 0 || origin.line < last_line ||
        fc_error_is_of_cut_off(error))
        return;
    g_autofree char *message = error->message;
    error->message = g_strconcat(message, ". The file ends within this line, so it may be cut off", NULL);
}

static bool fail_in_zlib(FcInput *input, int code, GError **error)
{
    const FcOrigin origin = {input->origin.file, 0};
    if (code == Z_ERRNO)
        return fc_fail_at(error, origin, "%s; give a readable file", g_strerror(errno));
    return fc_fail_at(error, origin, "the gzip file is %s; copy or record it again",
                      code == Z_BUF_ERROR ? "cut off" : "damaged");
}

/* Only UTF-16 is converted as it streams. Logs mix the bytes of many writers, and traces may be binary. */
static bool append_block(FcInput *input, const char *block, int count, GString *to, GError **error)
{
    if (!input->encoding) {
        g_string_append_len(to, block, count);
        return true;
    }
    GString *raw = g_string_append_len(input->unconverted, block, count);
    size_t used = 0;
    size_t length = 0;
    g_autofree char *text = fc_decode_block(input->encoding, raw->str, raw->len, &used, &length);
    if (!text || (input->has_ended && used < raw->len))
        return fc_fail_at(error, fc_origin(input->origin.file, 0),
                          "the UTF-16 text is damaged or cut off; save it as UTF-8");
    g_string_erase(raw, 0, (gssize)used);
    g_string_append_len(to, text, (gssize)length);
    return true;
}

/* Decides from the first block whether lines need cleaning: they have timestamps, colour codes or no-break
 * spaces, or end with CR alone, as those of some spreadsheets do. Binary data is never cleaned. */
static void choose_cleaning(FcInput *input, const GString *head)
{
    for (const char *c = head->str; c < head->str + head->len; c++)
        if (g_ascii_iscntrl(*c) && (!*c || !strchr("\t\n\r\f\x1b", *c)))
            return;
    g_autofree char *clean = g_strdup(head->str);
    fc_text_clean(clean);
    input->has_timestamps = fc_timestamp_length(clean + strspn(clean, "\n")) > 0;
    input->needs_cleaning = input->has_timestamps || strchr(head->str, '\x1b') ||
                            strstr(head->str, "\xc2\xa0") ||
                            (strchr(head->str, '\r') && !strchr(head->str, '\n'));
}

/* Moves whole lines to the buffer. A zero byte would end the cleaning, so it becomes a blank. */
static void pass_cleaned(FcInput *input)
{
    GString *text = input->uncleaned;
    size_t length = text->len;
    while (!input->has_ended && length > 0 && text->str[length - 1] != '\n' &&
           (length == text->len || text->str[length - 1] != '\r' || strchr("\r\n", text->str[length])))
        length--;
    length = length == 0 && text->len > BLOCK_BYTES ? text->len : length;
    g_autofree char *lines = g_malloc(length + 1);
    for (size_t i = 0; i < length; i++)
        lines[i] = (char)(text->str[i] ? text->str[i] : ' ');
    lines[length] = '\0';
    g_string_erase(text, 0, (gssize)length);
    fc_text_clean(lines);
    if (input->has_timestamps)
        fc_text_drop_timestamps(lines);
    g_string_append(input->buffer, lines);
}

/* Stops a gzip bomb as soon as the part read so far has grown too much. */
static bool check_growth(const FcInput *input, GError **error)
{
    const FcOrigin origin = {input->origin.file, 0};
    if (gzdirect(input->file))
        return true;
    if (input->file_bytes == 0)
        return fc_fail_at(error, origin, "gzip is not read from a pipe; put gunzip before it");
    const int64_t unpacked = gztell(input->file);
    return unpacked <=
               MAX_GROWTH * (unpacked > GROWTH_SAMPLE_BYTES ? gzoffset(input->file) : input->file_bytes) ||
           fc_fail_at(error, origin,
                      "the gzip file grows past the limit of %d-fold; if it is sound, unpack it first",
                      MAX_GROWTH);
}

static bool read_block(FcInput *input, GError **error)
{
    char block[BLOCK_BYTES];
    const bool is_first = gztell(input->file) == 0;
    const int count = gzread(input->file, block, sizeof block);
    int code = Z_OK;
    gzerror(input->file, &code);
    if (code != Z_OK)
        return fail_in_zlib(input, code, error);
    if (!check_growth(input, error) ||
        !fc_meter_advance(input->meter, input->file_bytes > 0 ? gzoffset(input->file) : gztell(input->file),
                          error))
        return false;
    input->has_ended = count < BLOCK_BYTES;
    count_lines(input, block, (size_t)count);
    if (is_first && count > 1)
        input->encoding = fc_wide_encoding_of(block, (size_t)count);
    GString *to = input->needs_cleaning ? input->uncleaned : input->buffer;
    if (!append_block(input, block, count, to, error))
        return false;
    if (is_first && g_str_has_prefix(to->str, "\xef\xbb\xbf"))
        g_string_erase(to, 0, 3);
    if (is_first)
        choose_cleaning(input, to);
    if (is_first && input->needs_cleaning) {
        input->buffer = input->uncleaned;
        input->uncleaned = to;
    }
    if (input->needs_cleaning)
        pass_cleaned(input);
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
    if (!fc_output_guard_read(path, error))
        return NULL;
    const FcOrigin origin = fc_origin(path, 0);
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    gzFile file = exists ? gzopen(path, "rb") : NULL;
    if (!file) {
        fc_fail_at(error, origin, "%s; check the path", g_strerror(errno));
        return NULL;
    }
    FcInput input = {file,
                     origin,
                     S_ISREG(status.st_mode) ? status.st_size : 0,
                     g_string_new(NULL),
                     .uncleaned = g_string_new(NULL),
                     .unconverted = g_string_new(NULL),
                     .counts_lines = S_ISREG(status.st_mode) && status.st_size <= MAX_COUNTED_BYTES};
    g_autofree char *name = g_filename_display_basename(path);
    input.doing = g_strconcat("reading ", name, NULL);
    input.meter = fc_meter_new(input.doing, input.file_bytes);
    return FC_COPY(FcInput, &input, 1);
}

void fc_input_close(FcInput *input)
{
    if (!input)
        return;
    gzclose(input->file);
    g_string_free(input->buffer, TRUE);
    g_string_free(input->uncleaned, TRUE);
    g_string_free(input->unconverted, TRUE);
    fc_meter_free(input->meter);
    g_free(input->doing);
    g_free(input);
}

int64_t fc_input_stored_bytes(const FcInput *input)
{
    return input->file_bytes;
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
