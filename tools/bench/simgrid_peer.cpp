// The benchmark's collectives in SimGrid 3.32, as max-min fair flows on links without latency.
// Prints the predicted time in microseconds.
#include <simgrid/s4u.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace s4u = simgrid::s4u;
using simgrid::kernel::routing::NetPoint;

namespace
{

using Hosts = std::vector<s4u::Host *>;
using Flow = std::pair<s4u::Host *, s4u::Host *>;

constexpr uint64_t BUFFER_BYTES = uint64_t{1} << 30;
constexpr double HOST_FLOPS = 1; // nothing computes

// The presets "h100" and "host".
constexpr unsigned NODE_GPUS = 8;
constexpr double NVLINK_BYTES_PER_S = 450e9;
constexpr double GPU_NIC_BYTES_PER_S = 50e9;
constexpr double HOST_NIC_BYTES_PER_S = 12.5e9;

// Two levels, with a spine for each of a leaf's uplinks. SimGrid picks the uplink by destination.
Hosts add_fat_tree(s4u::NetZone *root, unsigned ports, unsigned downlinks, unsigned uplinks, double bytes_per_s)
{
    Hosts hosts(ports);
    const auto add_port = [&hosts](s4u::NetZone *zone, const std::vector<unsigned long> &, unsigned long port) {
        hosts.at(port) = zone->create_host("port" + std::to_string(port), HOST_FLOPS)->seal();
        return std::pair<NetPoint *, NetPoint *>(hosts[port]->get_netpoint(), nullptr);
    };
    const s4u::FatTreeParams shape(2, {downlinks, ports / downlinks}, {1, uplinks}, {1, 1});
    s4u::create_fatTree_zone("fabric", root, shape, s4u::ClusterCallbacks(add_port), bytes_per_s, 0,
                             s4u::Link::SharingPolicy::SPLITDUPLEX)
        ->seal();
    return hosts;
}

Hosts add_nvswitch(s4u::NetZone *root, unsigned node)
{
    s4u::NetZone *zone = s4u::create_star_zone("node" + std::to_string(node))->set_parent(root);
    Hosts gpus;
    for (unsigned gpu = 0; gpu < NODE_GPUS; gpu++) {
        const std::string name = zone->get_name() + "-gpu" + std::to_string(gpu);
        gpus.push_back(zone->create_host(name, HOST_FLOPS)->seal());
        const s4u::Link *link = zone->create_split_duplex_link(name + "-nvlink", NVLINK_BYTES_PER_S)->seal();
        zone->add_route(gpus.back()->get_netpoint(), nullptr, nullptr, nullptr,
                        {{link, s4u::LinkInRoute::Direction::UP}}, true);
    }
    zone->seal();
    return gpus;
}

// Runs all the flows at once, `steps` times over.
void add_steps(const std::vector<Flow> &flows, unsigned steps, uint64_t bytes)
{
    s4u::Actor::create("driver", flows[0].first, [=] {
        for (unsigned step = 0; step < steps; step++) {
            std::vector<s4u::CommPtr> running;
            running.reserve(flows.size());
            for (const auto &[from, to] : flows)
                running.push_back(s4u::Comm::sendto_async(from, to, bytes));
            for (const s4u::CommPtr &flow : running)
                flow->wait();
        }
    });
}

// Ring r enters each node at GPU r and crosses the fabric on rail r. A fat tree's leaf in SimGrid has one
// gateway, so each GPU is two hosts: one on its NVSwitch and one on the fabric.
void add_ring_allreduce(s4u::NetZone *root, unsigned ranks)
{
    const unsigned nodes = ranks / NODE_GPUS;
    const Hosts ports = add_fat_tree(root, ranks, 32, 32, GPU_NIC_BYTES_PER_S);
    std::vector<Hosts> gpus;
    for (unsigned node = 0; node < nodes; node++)
        gpus.push_back(add_nvswitch(root, node));
    root->seal();

    std::vector<Flow> flows;
    for (unsigned ring = 0; ring < NODE_GPUS; ring++) {
        for (unsigned node = 0; node < nodes; node++) {
            for (unsigned gpu = ring; gpu + 1 < ring + NODE_GPUS; gpu++)
                flows.emplace_back(gpus[node][gpu % NODE_GPUS], gpus[node][(gpu + 1) % NODE_GPUS]);
            flows.emplace_back(ports[ring * nodes + node], ports[ring * nodes + (node + 1) % nodes]);
        }
    }
    add_steps(flows, 2 * (ranks - 1), BUFFER_BYTES / NODE_GPUS / ranks);
}

// Every pair at once, on leaves with 8 ports down and 2 up.
void add_alltoall(s4u::NetZone *root, unsigned ranks)
{
    const Hosts hosts = add_fat_tree(root, ranks, 8, 2, HOST_NIC_BYTES_PER_S);
    root->seal();
    std::vector<Flow> flows;
    for (s4u::Host *from : hosts)
        for (s4u::Host *to : hosts)
            if (from != to)
                flows.emplace_back(from, to);
    add_steps(flows, 1, BUFFER_BYTES / ranks);
}

} // namespace

int main(int count, char **words)
{
    s4u::Engine engine(&count, words);
    const std::string collective = count == 3 ? words[1] : "";
    const auto ranks = static_cast<unsigned>(count == 3 ? std::strtoul(words[2], nullptr, 10) : 0);
    if ((collective != "allreduce" && collective != "alltoall") || ranks == 0 || ranks % 32 != 0) {
        (void)std::fputs("Usage: simgrid-peer allreduce|alltoall RANKS, a multiple of 32\n", stderr);
        return 2;
    }

    // The defaults model TCP, with its window and its acknowledgements.
    xbt_log_control_set("xbt_cfg.thres:warning");
    for (const char *setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0",
                                "surf/precision:1e-12", "contexts/stack-size:32", "contexts/guard-size:0"})
        s4u::Engine::set_config(setting);

    s4u::NetZone *root = s4u::create_full_zone("root");
    if (collective == "allreduce")
        add_ring_allreduce(root, ranks);
    else
        add_alltoall(root, ranks);
    engine.run();
    std::printf("%.3f\n", s4u::Engine::get_clock() * 1e6);
    return 0;
}
