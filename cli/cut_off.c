#include "cli/cut_off.h"

#include "base/scan.h"
#include "base/units.h"

void fc_note_if_cut_off(GError *error)
{
    g_auto(GStrv) place = error->code == FC_ERROR_INPUT && !strstr(error->message, "cut off")
                              ? fc_scan("^(.+?):(\\d+): ", error->message)
                              : NULL;
    g_autoptr(GMappedFile) file = place && g_file_test(place[1], G_FILE_TEST_IS_REGULAR)
                                      ? g_mapped_file_new(place[1], FALSE, NULL)
                                      : NULL;
    const gsize length = file ? g_mapped_file_get_length(file) : 0;
    if (length == 0 || length > 64 * FC_MIB)
        return;
    const char *bytes = g_mapped_file_get_contents(file);
    int64_t lines = 1;
    for (gsize i = 0; i < length; i++)
        lines += bytes[i] == '\n';
    if (lines == 1 || bytes[length - 1] == '\n' || memchr(bytes, 0, length) ||
        fc_scanned_count(place[2]) < lines)
        return;
    g_autofree char *message = error->message;
    error->message = g_strconcat(message, ". The file ends within this line, so it may be cut off", NULL);
}
