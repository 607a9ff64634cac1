/* cluster.xsd describes the files that spec.c reads and writes. */
#include <libxml/parser.h>
#include <libxml/xmlschemas.h>
#include <libxml/xpath.h>

#include "base/file.h"
#include "tests/support.h"
#include "topologies/fault.h"
#include "topologies/formats/spec_xml.h"
#include "topologies/spec_open.h"

#define SCHEMA "topologies/cluster.xsd"
#define OPTIONS "/*/*[@name='options']/*"
#define FAULT_KINDS "/*/*[@name='fault-kind']/*/*"

G_GNUC_PRINTF(2, 3) static void collect(void *complaints, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(complaints, format, arguments);
    va_end(arguments);
}

static xmlDoc *parse(const char *text)
{
    xmlDoc *document = xmlReadDoc((const xmlChar *)text, NULL, NULL, XML_PARSE_NONET);
    ck_assert_msg(document, "not XML: %s", text);
    return keep(document, (GDestroyNotify)xmlFreeDoc);
}

/* Empty for a valid document. */
static const char *complaints_about(const char *text)
{
    xmlSchemaParserCtxt *parser = keep(xmlSchemaNewParserCtxt(SCHEMA), (GDestroyNotify)xmlSchemaFreeParserCtxt);
    xmlSchema *schema = xmlSchemaParse(parser);
    ck_assert_ptr_nonnull(schema);
    xmlSchemaValidCtxt *validator = xmlSchemaNewValidCtxt(schema);
    GString *complaints = g_string_new(NULL);
    xmlSchemaSetValidErrors(validator, collect, collect, complaints);
    const bool is_valid = xmlSchemaValidateDoc(validator, parse(text)) == 0;
    xmlSchemaFreeValidCtxt(validator);
    xmlSchemaFree(schema);
    ck_assert(is_valid == (complaints->len == 0));
    return keep(g_string_free(complaints, FALSE), g_free);
}

static int32_t count_in_schema(const char *path)
{
    xmlXPathContext *context = xmlXPathNewContext(parse(read_file(SCHEMA)));
    xmlXPathObject *found = xmlXPathEval((const xmlChar *)text_of("count(%s)", path), context);
    const int32_t count = (int32_t)xmlXPathCastToNumber(found);
    xmlXPathFreeObject(found);
    xmlXPathFreeContext(context);
    return count;
}

static const char *written_for(const char *options)
{
    g_autoptr(FcXml) root = fc_spec_to_xml(job_of(options)->cluster->spec);
    return keep(fc_xml_print(root), g_free);
}

static const char *cluster_with(const char *content)
{
    return text_of("<cluster format='1' node='h100'>%s</cluster>", content);
}

TEST(ready_clusters_fit_the_schema)
{
    g_auto(GStrv) names = fc_spec_ready_names();
    ck_assert_ptr_nonnull(names[0]);
    for (char **name = names; *name; name++)
        ck_assert_str_eq(complaints_about(fc_embedded_text("topologies/clusters", *name, ".xml")), "");
}

TEST(a_cluster_with_a_fault_fits_the_schema)
{
    const char *text = "<cluster format='1' name='superpod-4096'>"
                       "<nodes count='512' node='h100' nics='8' nic-gbps='400' names='gpu[001-512]'/>"
                       "<fabric net='ib' radix='64' wiring='rail' routing='adaptive' sharp='true'/>"
                       "<fault kind='nic-slow' node='3' nic='0' gbps='100'/>"
                       "</cluster>";
    ck_assert_str_eq(complaints_about(text), "");
}

TEST(a_written_cluster_fits_the_schema)
{
    const char *text = written_for(
        "--node gb200 --gpu gb300 --nodes 8 --names n[1-8] --domain 16 --domain-levels 2 --domain-group 8 "
        "--domain-taper 1.5 --nics 4 --nic cx6 --nic-gbps 200 --net ib --switch qm9700 --pool-ports --radix 8 "
        "--reserve 9 --full-leaves --keep-pcie --wiring tor "
        "--planes 2 --pod 4 --taper 2 --pod-taper 2 --routing ecmp --qps 2 --sharp --no-nvls --profile ideal "
        "--use-nodes 4 --gpus-per-node 2 --placement random --hosts n[1-6] --seed 7 --nccl 2.21.5 "
        "--fault gpu-slow:node=1,gpu=0,factor=1.5,at=0 --fault link-slow:leaf=0,uplink=1,gbps=50 "
        "--fault pcie-narrow:width=4 --env NCCL_MAX_NCHANNELS=8 --set nic.cx7.gbps=390");
    ck_assert_str_eq(complaints_about(text), "");
}

TEST(a_written_node_file_fits_the_schema)
{
    const char *path = scratch_file("node.xml", "<system version='1'><cpu numaid='0'>"
                                                "<pci busid='0000:01:00.0' class='0x030200'/></cpu></system>");
    const char *text = written_for(text_of("%s --gpu h100 --nodes 2", path));
    assert_mentions(text, "<system");
    ck_assert_str_eq(complaints_about(text), "");
}

TEST(schema_and_reader_take_an_option_on_any_element)
{
    const char *text = cluster_with("<job radix='32'/><nodes count='2' sharp='yes'/><fabric nics='4'/>");
    ck_assert_str_eq(complaints_about(text), "");
    ck_assert_int_eq(job_of(scratch_file("cluster.xml", text))->rank_count, 16);
}

TEST(schema_and_reader_refuse_the_same_mistakes)
{
    static const char *const mistakes[][2] = {
        {"<fabric wirring='rail'/>", "wirring"}, {"<fabrik/>", "fabrik"},
        {"<fabric wiring='torus'/>", "torus"},   {"<fabric taper='0.5'/>", "taper"},
        {"<nodes count='0'/>", "count"},         {"<fault kind='nic-slo'/>", "nic-slo"},
        {"<fault node='0'/>", "kind"},           {"<fault kind='gdr-off' at='-5'/>", "at"},
        {"<env name='NCCL_ALGO'/>", "value"},
    };
    for (int32_t i = 0; i < FC_COUNT(mistakes); i++) {
        const char *text = cluster_with(mistakes[i][0]);
        ck_assert_msg(*complaints_about(text), "the schema takes %s", mistakes[i][0]);
        assert_mentions(refusal("topo %s", scratch_file(text_of("%d.xml", i), text)), mistakes[i][1]);
    }
}

TEST(schema_lists_exactly_the_options)
{
    int32_t count = 0;
    for (const FcSpecOption *option = fc_spec_options; option->name; option++, count++)
        ck_assert_msg(count_in_schema(text_of(OPTIONS "[@name='%s']", option->name)) == 1, SCHEMA " lacks %s",
                      option->name);
    ck_assert_int_eq(count_in_schema(OPTIONS), count);
}

TEST(schema_lists_exactly_the_fault_kinds)
{
    int32_t count = 0;
    for (const char *const *kind = fc_fault_names; *kind; kind++, count++)
        ck_assert_str_eq(complaints_about(cluster_with(text_of("<fault kind='%s'/>", *kind))), "");
    ck_assert_int_eq(count_in_schema(FAULT_KINDS), count);
}
