#include "base/xml.h"

#include <libxml/parser.h>
#include <libxml/parserInternals.h>

#include "base/file.h"
#include "base/names.h"

enum {
    DEEPEST_NESTING = 64,
    MAX_ELEMENTS = 1 << 21,
    MAX_ATTRIBUTES = 64
};

FcXml *fc_xml_new(const char *name, FcOrigin origin)
{
    FcXml *element = g_atomic_rc_box_new0(FcXml);
    element->name = g_ascii_strdown(name, -1);
    element->origin = origin;
    element->attributes = fc_settings_new();
    element->children = g_ptr_array_new_with_free_func((GDestroyNotify)fc_xml_unref);
    return element;
}

FcXml *fc_xml_ref(const FcXml *element)
{
    return g_atomic_rc_box_acquire((FcXml *)element);
}

FcXml *fc_xml_copy(const FcXml *element)
{
    FcXml *copy = fc_xml_new(element->name, element->origin);
    fc_settings_overlay(copy->attributes, element->attributes);
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        g_ptr_array_add(copy->children, fc_xml_copy(fc_xml_child(element, i)));
    return copy;
}

static void clear_element(gpointer data)
{
    FcXml *element = data;
    g_free(element->name);
    if (element->text)
        g_string_free(element->text, TRUE);
    g_ptr_array_unref(element->attributes);
    g_ptr_array_unref(element->children);
}

void fc_xml_unref(FcXml *element)
{
    if (element)
        g_atomic_rc_box_release_full(element, clear_element);
}

const FcXml *fc_xml_find(const FcXml *element, const char *name)
{
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        if (fc_xml_is(fc_xml_child(element, i), name))
            return fc_xml_child(element, i);
    return NULL;
}

FcXml *fc_xml_add(FcXml *parent, const char *name)
{
    FcXml *child = fc_xml_new(name, parent->origin);
    g_ptr_array_add(parent->children, child);
    return child;
}

void fc_xml_set(FcXml *element, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fc_settings_set(element->attributes, name, value, element->origin);
}

bool fc_xml_check(const FcXml *element, const char *const *attributes, const char *const *children,
                  GError **error)
{
    g_autofree char *owner = g_strdup_printf("<%s>", element->name);
    if (!fc_settings_check_names(element->attributes, attributes, owner, "attribute", error))
        return false;
    for (int32_t i = 0; i < FC_LEN(element->children); i++) {
        const FcXml *child = fc_xml_child(element, i);
        if (fc_names_find(children, child->name) >= 0)
            continue;
        g_autofree char *advice = fc_names_advice(children, child->name);
        return fc_fail_at(error, child->origin, "%s cannot hold <%s>; %s", owner, child->name, advice);
    }
    return true;
}

bool fc_xml_check_format(const FcXml *element, int32_t newest, GError **error)
{
    int32_t format = 0;
    if (!fc_settings_integer(element->attributes, "format", 1, INT32_MAX, &format, error))
        return false;
    if (format == 0)
        return fc_fail_at(error, element->origin, "<%s> does not say its version; add format=\"%d\"",
                          element->name, newest);
    if (format > newest)
        return fc_fail_at(error, element->origin,
                          "this %s has format %d, and this release reads up to format %d; upgrade fabricast",
                          element->name, format, newest);
    return true;
}

typedef struct {
    xmlParserCtxt *context;
    const char *file;
    bool keeps_text;
    FcXml *root;
    FcXml *open[DEEPEST_NESTING];
    int32_t depth;
    GError *error;
} Parse;

static FcOrigin position(const Parse *parse)
{
    return (FcOrigin){parse->file, parse->context->input ? parse->context->input->line : 0};
}

/* The parser stands at the end of a start tag, which may have begun lines earlier. */
static FcOrigin tag_start(const Parse *parse)
{
    FcOrigin origin = position(parse);
    const xmlParserInput *input = parse->context->input;
    for (const xmlChar *c = input->cur; c > input->base && *c != '<'; c--)
        origin.line -= *c == '\n';
    return origin;
}

G_GNUC_PRINTF(3, 4) static void refuse(Parse *parse, FcOrigin origin, const char *format, ...)
{
    if (parse->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *complaint = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fc_fail_at(&parse->error, origin, "%s", complaint);
    parse->context->disableSAX = 1;
}

/* libxml2 passes five pointers an attribute: name, prefix, namespace, and the value's start and end. */
static void add_attribute(Parse *parse, FcXml *element, const xmlChar **fields)
{
    if (fields[1])
        return; /* xsi:schemaLocation and the like are for editors */
    g_autofree char *name = g_ascii_strdown((const char *)fields[0], -1);
    g_autoptr(GString) value = g_string_new_len((const char *)fields[3], fields[4] - fields[3]);
    g_string_replace(value, "&#38;", "&", 0);
    if (fc_settings_find(element->attributes, name))
        refuse(parse, element->origin, "<%s> gives \"%s\" twice; remove one", element->name, name);
    fc_settings_set(element->attributes, name, value->str, element->origin);
}

static void on_start(void *data, const xmlChar *name, G_GNUC_UNUSED const xmlChar *prefix,
                     G_GNUC_UNUSED const xmlChar *uri, G_GNUC_UNUSED int namespace_count,
                     G_GNUC_UNUSED const xmlChar **namespaces, int attribute_count,
                     G_GNUC_UNUSED int default_count, const xmlChar **attributes)
{
    Parse *parse = data;
    if (!parse->error && !fc_check_not_cancelled(&parse->error)) {
        xmlStopParser(parse->context);
        return;
    }
    if (parse->depth == DEEPEST_NESTING || attribute_count > MAX_ATTRIBUTES) {
        refuse(parse, tag_start(parse), "<%s> is past the limit of %s; check that this is the right file", name,
               parse->depth == DEEPEST_NESTING ? "nesting 64 deep" : "64 attributes");
        xmlStopParser(parse->context);
        return;
    }
    FcXml *element = fc_xml_new((const char *)name, tag_start(parse));
    if (parse->depth == 0)
        parse->root = element;
    else
        g_ptr_array_add(parse->open[parse->depth - 1]->children, element);
    parse->open[parse->depth++] = element;
    for (int i = 0; i < attribute_count; i++)
        add_attribute(parse, element, attributes + (ptrdiff_t)5 * i);
}

static void on_end(void *data, G_GNUC_UNUSED const xmlChar *name, G_GNUC_UNUSED const xmlChar *prefix,
                   G_GNUC_UNUSED const xmlChar *uri)
{
    ((Parse *)data)->depth--;
}

static void on_text(void *data, const xmlChar *text, int length)
{
    Parse *parse = data;
    g_autofree char *words = g_strstrip(g_strndup((const char *)text, (gsize)length));
    FcXml *element = parse->depth > 0 ? parse->open[parse->depth - 1] : NULL;
    if (!element || (!*words && !element->text))
        return;
    if (parse->keeps_text)
        element->text =
            g_string_append_len(element->text ? element->text : g_string_new(NULL), (const char *)text, length);
    else
        refuse(parse, position(parse),
               "<%s> holds the text \"%.40s\"; put values in attributes and remarks in <!-- -->", element->name,
               words);
}

static void on_doctype(void *data, G_GNUC_UNUSED const xmlChar *name, G_GNUC_UNUSED const xmlChar *public_id,
                       G_GNUC_UNUSED const xmlChar *system_id)
{
    Parse *parse = data;
    if (*parse->context->input->cur == '[') {
        refuse(parse, position(parse), "a <!DOCTYPE> that declares entities is not read; remove it");
        xmlStopParser(parse->context);
    }
}

static void on_error(void *data, const xmlError *problem)
{
    Parse *parse = data;
    if (problem->level < XML_ERR_ERROR)
        return;
    const FcXml *open = parse->depth > 0 ? parse->open[parse->depth - 1] : NULL;
    const xmlParserInput *input = parse->context->input;
    g_autofree char *message = g_strstrip(g_strdup(problem->message ? problem->message : "malformed XML"));
    if (open && problem->code == XML_ERR_TAG_NAME_MISMATCH) {
        refuse(parse, open->origin,
               "<%s>, opened on line %d, is still open at </%s> on line %d; end it with /> or </%s>",
               open->name, open->origin.line, problem->str2, problem->line, open->name);
    } else if (open && input && input->cur >= input->end && !parse->error) {
        refuse(parse, position(parse), "the file ends inside <%s> of line %d; it was cut off, so copy it again",
               open->name, open->origin.line);
        fc_error_mark_cut_off(&parse->error);
    } else {
        refuse(parse, position(parse), "%s; mend the XML there", message);
    }
}

static void blank(char *from, const char *to)
{
    for (; from < to; from++)
        if (*from != '\n')
            *from = ' ';
}

/* Blanks comments, nameless attributes and the declaration, whose encoding no longer holds. */
static void blank_nonstandard_parts(char *text)
{
    for (char *c = text; (c = strpbrk(c, "<=")); c++) {
        const char *end = NULL;
        if (strncmp(c, "<!--", 4) == 0 && (end = strstr(c + 4, "-->")))
            blank(c, end + 3);
        else if (strncmp(c, "<?xml", 5) == 0 && (end = strstr(c, "?>")))
            blank(c, end + 2);
        else if (c[0] == '<' && (c[1] == '?' || strncmp(c, "<!--", 4) == 0))
            return; /* for libxml2 to judge */
        else if (c > text + 1 && strncmp(c - 1, " =\"\"", 4) == 0 && !g_ascii_isalnum(c[-2]))
            blank(c, c + 3);
    }
}

/* Counted before any is built, since that many take a second. */
static bool check_element_count(const char *text, const char *file, GError **error)
{
    int32_t line = 1;
    for (int32_t elements = 0; (text = strpbrk(text, "<\n")); text++) {
        line += *text == '\n';
        if (*text == '<' && !strchr("/!?", text[1]) && ++elements > MAX_ELEMENTS)
            return fc_fail_at(
                error, fc_origin(file, line),
                "the file is past the limit of 2,097,152 elements; check that this is the right file");
    }
    return true;
}

/* libxml2 sets up its globals lazily, which is not safe on several threads at once. */
static gpointer start_libxml2(G_GNUC_UNUSED gpointer data)
{
    xmlInitParser();
    return NULL;
}

/* Handlers are set on the parser alone, so that a host program's own use of libxml2 is not affected. */
static FcXml *parse_text(const char *text, const char *file, bool keeps_text, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    blank_nonstandard_parts(copy);
    if (!check_element_count(copy, file, error))
        return NULL;
    if (copy[strspn(copy, " \t\n")] != '<') {
        fc_fail_at(error, fc_origin(file, 0), "%s; give a cluster, a plan, or XML of NCCL or MSCCL",
                   copy[strspn(copy, " \t\n")] ? "this is not XML" : "the file is empty");
        return NULL;
    }
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_libxml2, NULL);
    Parse parse = {.file = fc_intern_string(file),
                   .keeps_text = keeps_text,
                   .context = xmlCreateMemoryParserCtxt(copy, (int)strlen(copy))};
    xmlCtxtUseOptions(parse.context, XML_PARSE_NONET);
    *parse.context->sax = (xmlSAXHandler){
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = on_start,
        .endElementNs = on_end,
        .characters = on_text,
        .internalSubset = on_doctype,
        .serror = (xmlStructuredErrorFunc)on_error, /* its second parameter is const only in newer libxml2 */
    };
    parse.context->userData = &parse;
    xmlParseDocument(parse.context);
    if (!parse.root)
        refuse(&parse, position(&parse), "there is no element; check that this is the right file");
    xmlFreeDoc(parse.context->myDoc);
    xmlFreeParserCtxt(parse.context);
    if (!parse.error)
        return parse.root;
    g_propagate_error(error, parse.error);
    fc_xml_unref(parse.root);
    return NULL;
}

FcXml *fc_xml_parse(const char *text, const char *file, GError **error)
{
    return parse_text(text, file, false, error);
}

FcXml *fc_xml_parse_with_text(const char *text, const char *file, GError **error)
{
    return parse_text(text, file, true, error);
}

FcXml *fc_xml_read(const char *path, GError **error)
{
    g_autofree char *text = fc_file_read_text(path, error);
    return text ? fc_xml_parse(text, path, error) : NULL;
}

static void print_element(GString *text, const FcXml *element, int32_t depth)
{
    g_string_append_printf(text, "%*s<%s", 2 * depth, "", element->name);
    for (int32_t i = 0; i < FC_LEN(element->attributes); i++) {
        const FcSetting *attribute = fc_settings_at(element->attributes, i);
        g_autofree char *valid = g_utf8_make_valid(attribute->value, -1);
        /* XML reads line ends in a value as blanks, and forbids the other controls. */
        for (char *c = valid; *c; c++)
            if (g_ascii_iscntrl(*c))
                *c = ' ';
        g_autofree char *value = g_markup_escape_text(valid, -1);
        g_string_append_printf(text, " %s=\"%s\"", attribute->name, value);
    }
    g_string_append(text, element->children->len ? ">\n" : "/>\n");
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        print_element(text, fc_xml_child(element, i), depth + 1);
    if (element->children->len)
        g_string_append_printf(text, "%*s</%s>\n", 2 * depth, "", element->name);
}

char *fc_xml_print(const FcXml *root)
{
    GString *text = g_string_new(NULL);
    print_element(text, root, 0);
    return g_string_free(text, FALSE);
}
