/* XML as a small tree of elements and attributes, read by libxml2 with no network and no entities. */
#pragma once

#include "base/settings.h"

typedef struct {
    char *name; /* in lower case, like the attributes' names */
    FcOrigin origin;
    FcSettings *attributes;
    GPtrArray *children; /* FcXml, reference counted */
    GString *text;       /* only from fc_xml_parse_with_text; NULL if it holds none */
} FcXml;

FcXml *fc_xml_new(const char *name, FcOrigin origin);
FcXml *fc_xml_ref(const FcXml *element);
/* A copy of the elements and their attributes, which may be changed. */
FcXml *fc_xml_copy(const FcXml *element);
void fc_xml_unref(FcXml *element);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcXml, fc_xml_unref)

/* Both return the root element. They also take what NCCL writes and strict parsers refuse: nameless
 * attributes (`=""`), and "--" in comments. */
FcXml *fc_xml_parse(const char *text, const char *file, GError **error);
/* For other programs' XML, in which elements hold text. */
FcXml *fc_xml_parse_with_text(const char *text, const char *file, GError **error);
FcXml *fc_xml_read(const char *path, GError **error);

static inline const FcXml *fc_xml_child(const FcXml *element, int32_t index)
{
    return element->children->pdata[index];
}

static inline bool fc_xml_is(const FcXml *element, const char *name)
{
    return strcmp(element->name, name) == 0;
}

/* The attribute's value, or "" if it or the element is missing. */
static inline const char *fc_xml_value(const FcXml *element, const char *name)
{
    return element ? fc_settings_text(element->attributes, name, "") : "";
}

/* The first child of that name, or NULL. */
const FcXml *fc_xml_find(const FcXml *element, const char *name);
/* Adds a child and returns it; the parent owns it. */
FcXml *fc_xml_add(FcXml *parent, const char *name);
void fc_xml_set(FcXml *element, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Fails unless every attribute and child is named in the lists, which end with NULL. */
bool fc_xml_check(const FcXml *element, const char *const *attributes, const char *const *children,
                  GError **error);
/* Fails unless the element's `format` is one that this release reads: 1 to `newest`. */
bool fc_xml_check_format(const FcXml *element, int32_t newest, GError **error);

char *fc_xml_print(const FcXml *root);
