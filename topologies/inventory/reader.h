/* What a reader of one kind of inventory is given, and must provide. */
#pragma once

#include "topologies/inventory/sources.h"

/* Clean text, or one host's part of it. */
typedef struct {
    const char *file;
    const char *whole;
    char *const *lines;
    const int32_t *numbers; /* of the lines in the file */
    int32_t count;
} FcText;

static inline FcOrigin fc_text_origin(const FcText *text, int32_t line)
{
    return (FcOrigin){text->file, text->numbers[line]};
}

/* It has either `claims` or `marks`. */
typedef struct {
    /* For a syntax that takes up the whole text, as XML, JSON and YAML do: whether the text is of its kind. */
    bool (*claims)(const char *text);
    /* For plain output, which may share a file with that of other commands: the reader is tried if the text has
     * one of these, in any letter case. */
    const char *marks[3];
    /* Adds a source for every output of its kind that it finds, which may be none. */
    bool (*read)(FcInventory *inventory, const FcText *text, GError **error);
} FcInventoryReader;

static inline const char *fc_after_blanks(const char *text)
{
    return text + strspn(text, " \t\n");
}

/* Parses the XML element of that name, which the text must have. What a shell echoed may stand before it, and
 * the shell's prompt after it. */
FcXml *fc_text_parse_element(const FcText *text, const char *name, GError **error);
