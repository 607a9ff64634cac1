#include "tests/support.h"

#define CLUSTER "--node host --names gpu[01-12]"

/* The job's nodes in rank order, as "2 0 1". */
static const char *nodes_of(const char *options)
{
    const FcJob *job = job_of(options);
    GString *text = g_string_new(NULL);
    for (int32_t rank = 0; rank < job->rank_count; rank++)
        g_string_append_printf(text, "%s%d", rank ? " " : "", job->ranks[rank].node);
    return keep(g_string_free(text, FALSE), g_free);
}

static const char *with_hosts(const char *text)
{
    return text_of(CLUSTER " --placement %s", scratch_file("hosts", text));
}

TEST(host_files_of_every_launcher_give_the_same_order)
{
    const char *files[] = {
        "gpu03\ngpu01\ngpu02\n",
        "# ours\r\n\r\ngpu03 slots=8\r\ngpu01 slots=8 # spare\r\ngpu02 slots=8",
        "gpu03:8\ngpu01:8\ngpu02:8\n",
        "gpu03:8,gpu01:8,gpu02:8\n",
        "gpu03\ngpu03\ngpu01\ngpu01\ngpu02\ngpu02\n",
        "gpu[03,01-02]\n",
        "GPU03.example.org gpu01.example.org\tgpu02\n",
    };
    for (int32_t i = 0; i < FC_COUNT(files); i++)
        ck_assert_str_eq(nodes_of(with_hosts(files[i])), "2 0 1");
}

TEST(slot_counts_are_not_dropped_in_silence)
{
    assert_mentions(warnings_from("topo %s", with_hosts("gpu01 slots=4")), "--gpus-per-node");
    ck_assert_str_eq(warnings_from("topo %s", with_hosts("gpu01")), "");
}

TEST(a_wrong_host_is_refused_with_its_line)
{
    assert_mentions(refusal("topo %s", with_hosts("# ours\n\ngpu01\n\ngpu13\n")),
                    "hosts:5: no node is named \"gpu13\"");
    assert_mentions(refusal("topo %s", with_hosts("gpu01\ngpu02\ngpu01\n")),
                    "hosts:3: \"gpu01\" is listed in two places");
    assert_mentions(refusal("topo %s", with_hosts("gpu01\ngpu[02\n")),
                    "hosts:2: \"gpu[02\" is not a host list");
    assert_mentions(refusal("topo %s", with_hosts("# none\n")), "no host is listed");
    assert_mentions(refusal("topo %s --hosts gpu02", with_hosts("gpu01")), "keep one");
    assert_mentions(refusal("topo " CLUSTER " --placement randon"), "give packed, random or the path");
}

TEST(an_address_is_not_taken_for_a_node_number)
{
    ck_assert_str_eq(nodes_of("--node host --nodes 12 --hosts 10,node3"), "10 3");
    assert_mentions(refusal("topo --node host --nodes 12 --hosts 10.0.0.1"), "no node is named \"10.0.0.1\"");
    ck_assert_str_eq(nodes_of("--node host --names 10.0.0.[1-4] --hosts 10.0.0.3,10.0.0.1"), "2 0");
}

TEST(random_placement_depends_on_the_seed_alone)
{
    const char *first = nodes_of(CLUSTER " --placement random --seed 7");
    ck_assert_str_eq(first, nodes_of(CLUSTER " --placement random --seed 7"));
    ck_assert_str_ne(first, nodes_of(CLUSTER " --placement random --seed 8"));
    ck_assert_str_eq(nodes_of(CLUSTER " --seed 7 --use-nodes 4"), "0 1 2 3");
}

TEST(listed_hosts_override_a_files_random_placement)
{
    const char *file =
        scratch_file("random.xml", "<cluster format='1' node='host' nodes='9' placement='random'/>");
    ck_assert_str_eq(nodes_of(text_of("%s --hosts node[0-5]", file)), "0 1 2 3 4 5");
}
