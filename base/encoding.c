#include "base/encoding.h"

#include <unicode/ucsdet.h>

enum {
    /* Of 100. One well-formed UTF-8 character with no malformed one gives 80, and four letters of UTF-16
     * give 50. */
    MIN_CONFIDENCE = 50,
    WIDE_SAMPLE_BYTES = 64,
    TEXT_SAMPLE_BYTES = 1 << 20,
};

/* The one of `encodings` that ICU recognises, or NULL. They are Unicode's, which it tells by their form. It
 * tells the others by the statistics of languages, which a short file cannot bear. */
static const char *recognise(const char *const *encodings, const char *bytes, size_t length)
{
    UErrorCode status = U_ZERO_ERROR;
    UCharsetDetector *detector = ucsdet_open(&status);
    int32_t count = 0;
    ucsdet_setText(detector, bytes, (int32_t)length, &status);
    const UCharsetMatch **matches = ucsdet_detectAll(detector, &count, &status);
    const char *found = NULL;
    for (int32_t i = 0; !found && i < count && ucsdet_getConfidence(matches[i], &status) >= MIN_CONFIDENCE; i++)
        if (g_strv_contains(encodings, ucsdet_getName(matches[i], &status)))
            found = ucsdet_getName(matches[i], &status);
    ucsdet_close(detector);
    return found;
}

const char *fc_wide_encoding_of(const char *start, size_t length)
{
    return recognise(FC_NAMES("UTF-16LE", "UTF-16BE"), start, MIN(length, WIDE_SAMPLE_BYTES));
}

char *fc_decode_block(const char *encoding, const char *bytes, size_t length, size_t *used, size_t *text_length)
{
    return g_convert(bytes, (gssize)length, "UTF-8", encoding, used, text_length, NULL);
}

char *fc_decode_text(const char *bytes, size_t length)
{
    /* ASCII tells nothing, and a file may have megabytes of it before its first other character. */
    size_t ascii = 0;
    while (ascii < length && (guchar)bytes[ascii] < 0x80)
        ascii++;
    if (ascii == length)
        return g_strndup(bytes, length);
    const char *encoding = recognise(FC_NAMES("UTF-8"), bytes + ascii, MIN(length - ascii, TEXT_SAMPLE_BYTES));
    return fc_decode_block(encoding ? encoding : "WINDOWS-1252", bytes, length, NULL, NULL);
}
