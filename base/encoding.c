#include "base/encoding.h"

#include <magic.h>

#include "base/names.h"

/* Only the encoding is asked for, so libmagic needs no database of file types. */
enum {
    ONLY_ENCODING =
        MAGIC_MIME_ENCODING | MAGIC_NO_CHECK_SOFT | (MAGIC_NO_CHECK_BUILTIN & ~MAGIC_NO_CHECK_ENCODING)
};

static const struct {
    const char *iconv_name;
    const char *magic_names[4];
} encodings[] = {
    [FC_ENCODING_UTF8] = {"UTF-8", {"utf-8"}},
    /* libmagic counts the byte 0x85, an ellipsis, as ASCII. */
    [FC_ENCODING_WINDOWS_1252] = {"WINDOWS-1252", {"us-ascii", "iso-8859-1", "unknown-8bit"}},
    [FC_ENCODING_UTF16_LE] = {"UTF-16LE", {"utf-16le"}},
    [FC_ENCODING_UTF16_BE] = {"UTF-16BE", {"utf-16be"}},
    [FC_ENCODING_BINARY] = {"UTF-8", {"binary"}},
};

FcEncoding fc_encoding_of(const char *bytes, size_t length)
{
    const size_t max_bytes = 1 << 20;
    magic_t magic = magic_open(ONLY_ENCODING);
    const bool is_ready = magic && magic_load(magic, "/dev/null") == 0 &&
                          magic_setparam(magic, MAGIC_PARAM_ENCODING_MAX, &max_bytes) == 0;
    const char *name = is_ready ? magic_buffer(magic, bytes, MIN(length, max_bytes)) : NULL;
    FcEncoding encoding = FC_ENCODING_UTF8;
    while (encoding < FC_ENCODING_BINARY &&
           fc_names_find(encodings[encoding].magic_names, name ? name : "") < 0)
        encoding++;
    magic_close(magic);
    return encoding;
}

char *fc_decode(FcEncoding encoding, const char *bytes, size_t length, size_t *used, size_t *text_length)
{
    return g_convert(bytes, (gssize)length, "UTF-8", encodings[encoding].iconv_name, used, text_length, NULL);
}
