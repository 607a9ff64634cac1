#include "topologies/inventory/nic_roles.h"

#include <math.h>

#include "base/scan.h"
#include "topologies/inventory/sources.h"

typedef struct {
    FcXml *element; /* <pci> of a GPU, or <nic> */
    const FcXml *cpu;
    const FcXml *root; /* the outermost <pci> above it; NULL if it is directly on its CPU */
    int32_t host_bridge;
    int32_t number;
    double rate; /* a NIC's: 0 if it is down, 1 if not known */
    bool is_bond;
    bool is_compute;
} Device;

typedef struct {
    Device gpus[FC_MAX_NODE_GPUS];
    Device nics[FC_MAX_NODE_NICS];
    int32_t gpu_count;
    int32_t nic_count;
    double best_rate;
    bool is_by_bridge; /* no NIC shares a switch with a GPU, so a host bridge counts as one */
} Host;

static bool is_even(int32_t nics, int32_t gpus)
{
    return nics > 0 && gpus > 0 && (gpus % nics == 0 || nics % gpus == 0);
}

double fc_lowest_compute_rate(const double *rates, int32_t count, int32_t gpus, bool takes_slower)
{
    double lowest = INFINITY;
    for (int32_t taken = 0; taken < MIN(count, gpus);) {
        double next = 0;
        int32_t wider = 0;
        for (int32_t i = 0; i < count; i++)
            next = rates[i] < lowest ? MAX(next, rates[i]) : next;
        for (int32_t i = 0; i < count; i++)
            wider += rates[i] >= next;
        /* Ports that are down beside an even share are the unused second ports of the cards. */
        const bool counts =
            taken == 0 || (wider <= gpus && (next > 0 || is_even(wider, gpus)) &&
                           (!is_even(taken, gpus) || wider > 2 * taken || (next > 0 && wider == gpus)));
        const bool fits = taken == 0 || (next > 0 ? wider <= gpus : wider == gpus);
        if (!(takes_slower ? fits : counts) || wider == taken)
            break;
        lowest = next;
        taken = wider;
    }
    return lowest;
}

/* Negative for an adapter without an open RDMA port, which NCCL passes over anyway. */
static double rate_of(const FcXml *nic)
{
    double rate = -1;
    for (int32_t i = 0; i < FC_LEN(nic->children); i++) {
        const FcXml *port = fc_xml_child(nic, i);
        const bool is_socket =
            strcmp(fc_xml_value(port, "gdr"), "0") == 0 && !fc_scan_finds("^mlx", fc_xml_value(port, "name"));
        if (!fc_xml_is(port, "net") || strcmp(fc_xml_value(port, "net"), "0") == 0 || is_socket)
            continue;
        const int32_t speed = fc_scanned_count(fc_xml_value(port, "speed"));
        rate = MAX(rate, strcmp(fc_xml_value(port, "state"), "down") == 0 ? 0 : MAX(speed, 1));
    }
    return rate;
}

/* Returns false if there are too many devices. `place` says where `element` is. */
static bool find_devices(Host *host, FcXml *element, Device place)
{
    const bool is_pci = fc_xml_is(element, "pci");
    place.element = element;
    place.cpu = fc_xml_is(element, "cpu") ? element : place.cpu;
    if (is_pci && !place.root)
        place.host_bridge = fc_scanned_count(fc_xml_value(element, "host_bridge"));
    if (is_pci &&
        (fc_xml_find(element, "gpu") || fc_scan_finds("^0x(03|12)", fc_xml_value(element, "class")))) {
        if (host->gpu_count == FC_MAX_NODE_GPUS)
            return false;
        place.number = fc_scanned_count(fc_xml_value(fc_xml_find(element, "gpu"), "dev"));
        int32_t i = host->gpu_count++;
        for (; i > 0 && host->gpus[i - 1].number > place.number; i--)
            host->gpus[i] = host->gpus[i - 1];
        host->gpus[i] = place;
    } else if (fc_xml_is(element, "nic") && (place.rate = rate_of(element)) >= 0) {
        if (host->nic_count == FC_MAX_NODE_NICS)
            return false;
        place.is_bond = fc_scan_finds("bond", fc_xml_value(fc_xml_find(element, "net"), "name"));
        host->nics[host->nic_count++] = place;
    }
    place.root = place.root ? place.root : is_pci && fc_xml_find(element, "pci") ? element : NULL;
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        if (!find_devices(host, element->children->pdata[i], place))
            return false;
    return true;
}

static bool are_near(const Host *host, const Device *one, const Device *other)
{
    return host->is_by_bridge
               ? one->cpu == other->cpu && one->host_bridge > 0 && one->host_bridge == other->host_bridge
               : one->root && one->root == other->root;
}

static int32_t count_near(const Host *host, const Device *device, const Device *others, int32_t count)
{
    int32_t near = 0;
    for (int32_t i = 0; i < count; i++)
        near += &others[i] != device && are_near(host, device, &others[i]);
    return near;
}

/* A bit for each NIC that a GPU near it takes as its own, the fastest first. */
static uint64_t match(const Host *host)
{
    uint64_t matched = 0;
    for (int32_t gpu = 0; gpu < host->gpu_count; gpu++) {
        int32_t best = FC_NONE;
        for (int32_t nic = 0; nic < host->nic_count; nic++)
            if (!(matched >> nic & 1) && are_near(host, &host->nics[nic], &host->gpus[gpu]) &&
                (best == FC_NONE || host->nics[nic].rate > host->nics[best].rate))
                best = nic;
        matched |= best == FC_NONE ? 0 : UINT64_C(1) << best;
    }
    return matched;
}

/* The NICs that are missing from an even share, which leaves neither half of the GPUs without one. */
static int32_t count_gaps(const Host *host, int32_t chosen)
{
    const int32_t gpus = host->gpu_count, half = fc_ceil_div32(gpus, 2);
    bool has_first = false, has_second = false;
    for (const Device *nic = host->nics; nic < host->nics + host->nic_count; nic++) {
        has_first |= nic->is_compute && count_near(host, nic, host->gpus, half) > 0;
        has_second |= nic->is_compute && count_near(host, nic, host->gpus + gpus - half, half) > 0;
    }
    if (is_even(chosen, gpus) && has_first && has_second)
        return 0;
    int32_t gaps = 1;
    while (!is_even(chosen + gaps, gpus))
        gaps++;
    return chosen < gpus || (gaps == 1 && gpus > 2) ? gaps : 0;
}

/* NICs near a GPU are compute NICs. Slow or dead ones are left out if the rest divide evenly among the GPUs.
 * Returns how many are chosen. */
static int32_t choose_near(Host *host)
{
    const uint64_t matched = match(host);
    int32_t near = 0, lesser = 0;
    bool is_lesser[FC_MAX_NODE_NICS] = {false};
    for (int32_t i = 0; i < host->nic_count; i++) {
        Device *nic = &host->nics[i];
        const bool is_second_port = nic->rate == 0 && count_near(host, nic, host->nics, host->nic_count) > 0;
        near += nic->is_compute = count_near(host, nic, host->gpus, host->gpu_count) > 0;
        lesser += is_lesser[i] =
            nic->is_compute && nic->rate < host->best_rate && (!(matched >> i & 1) || is_second_port);
    }
    if (is_even(near - lesser, host->gpu_count)) {
        near -= lesser;
        for (int32_t i = 0; i < host->nic_count; i++)
            host->nics[i].is_compute &= !is_lesser[i];
    }
    return near;
}

static int32_t count_bonds(const Host *host)
{
    int32_t bonds = 0;
    for (int32_t i = 0; i < host->nic_count; i++)
        bonds += host->nics[i].is_compute && host->nics[i].is_bond;
    return bonds;
}

/* A few bonds beside an even share of plain NICs carry the host's own traffic. Returns how many NICs are left.
 */
static int32_t drop_bonds(Host *host, int32_t chosen)
{
    const int32_t bonds = count_bonds(host);
    if (2 * bonds >= chosen || !is_even(chosen - bonds, host->gpu_count))
        return chosen;
    for (int32_t i = 0; i < host->nic_count; i++)
        host->nics[i].is_compute &= !host->nics[i].is_bond;
    return chosen - bonds;
}

/* Of the compute NICs near a GPU, how many there are for each GPU there, rounded down. */
static int32_t own_nics(const Host *host, const Device *gpu)
{
    int32_t nics = 0;
    for (int32_t i = 0; i < host->nic_count; i++)
        nics += host->nics[i].is_compute && are_near(host, &host->nics[i], gpu);
    return nics / (1 + count_near(host, gpu, host->gpus, host->gpu_count));
}

/* The NICs that most GPUs have to themselves, or 0 if one has none. */
static int32_t usual_own_nics(const Host *host)
{
    int32_t holders[FC_MAX_NODE_NICS + 1] = {0}, usual = 0;
    for (int32_t i = 0; i < host->gpu_count; i++)
        holders[own_nics(host, &host->gpus[i])]++;
    for (int32_t count = 1; count <= FC_MAX_NODE_NICS && holders[0] == 0; count++)
        usual = holders[count] > holders[usual] ? count : usual;
    return usual;
}

/* Where every GPU has a NIC of its own, those beyond the usual number serve something else. The GPUs keep the
 * fastest, then those that are bonds or not as most are, then the first. Returns how many are left. */
static int32_t drop_surplus(Host *host, int32_t chosen)
{
    const int32_t usual = usual_own_nics(host);
    if (usual == 0)
        return chosen;
    const bool prefers_bonds = 2 * count_bonds(host) > chosen;
    const Host before = *host;
    for (const Device *nic = before.nics; nic < before.nics + before.nic_count; nic++) {
        int32_t ahead = 0;
        for (const Device *other = before.nics; other < before.nics + before.nic_count; other++)
            ahead += other->is_compute && are_near(host, nic, other) &&
                     (other->rate != nic->rate         ? other->rate > nic->rate
                      : other->is_bond != nic->is_bond ? other->is_bond == prefers_bonds
                                                       : other < nic);
        if (nic->is_compute && ahead >= usual * count_near(host, nic, host->gpus, host->gpu_count)) {
            host->nics[nic - before.nics].is_compute = false;
            chosen--;
        }
    }
    return chosen;
}

/* Where GPUs share NICs, the NICs on their host bridges are compute NICs too, if all then divide evenly. */
static int32_t add_bridge_neighbours(Host *host, int32_t chosen)
{
    Host wider = *host;
    wider.is_by_bridge = true;
    int32_t count = 0;
    for (Device *nic = wider.nics; nic < wider.nics + wider.nic_count; nic++)
        count += nic->is_compute |=
            nic->rate >= wider.best_rate && count_near(&wider, nic, wider.gpus, wider.gpu_count) > 0;
    if (count > host->gpu_count || !is_even(count, host->gpu_count))
        return chosen;
    memcpy(host->nics, wider.nics, sizeof wider.nics);
    return count;
}

/* Fast NICs that are far from all GPUs fill the gaps. Two of them side by side are the ports of a storage card,
 * unless the gaps need them all. */
static void fill_gaps(Host *host, int32_t gaps)
{
    int32_t spare = 0;
    for (int32_t i = 0; i < host->nic_count; i++)
        spare += !host->nics[i].is_compute && host->nics[i].rate >= host->best_rate;
    const bool needs_all = spare == gaps;
    for (int32_t i = 0; i < host->nic_count && gaps > 0; i++) {
        Device *nic = &host->nics[i];
        if (!nic->is_compute && nic->rate >= host->best_rate &&
            (needs_all || count_near(host, nic, host->nics, host->nic_count) == 0)) {
            nic->is_compute = true;
            gaps--;
        }
    }
}

static void choose_by_rate(Host *host)
{
    double rates[FC_MAX_NODE_NICS] = {0};
    for (int32_t i = 0; i < host->nic_count; i++)
        rates[i] = host->nics[i].rate;
    const double lowest = fc_lowest_compute_rate(rates, host->nic_count, host->gpu_count, false);
    for (int32_t i = 0; i < host->nic_count; i++)
        host->nics[i].is_compute = rates[i] >= lowest;
}

/* Sets the best rate of the NICs that are near a GPU, and returns whether there is one. */
static bool rate_near_nics(Host *host)
{
    host->best_rate = 0;
    for (int32_t i = 0; i < host->nic_count; i++)
        if (count_near(host, &host->nics[i], host->gpus, host->gpu_count) > 0)
            host->best_rate = MAX(host->best_rate, host->nics[i].rate);
    return host->best_rate > 0;
}

static bool is_one_host(const FcXml *system)
{
    const char *hash = fc_xml_value(fc_xml_find(system, "cpu"), "host_hash");
    for (int32_t i = 0; i < FC_LEN(system->children); i++)
        if (fc_xml_is(fc_xml_child(system, i), "cpu") &&
            strcmp(fc_xml_value(fc_xml_child(system, i), "host_hash"), hash) != 0)
            return false;
    return true;
}

/* --all-nics settles the question, and so silences the note. */
static void mark_as_about_storage(FcXml *system)
{
    fc_xml_set(system->children->pdata[system->children->len - 1], "storage", "assumed");
}

/* Several NICs for each GPU may be the design, if they are of one known rate and even in number. */
static void note_doubtful_surplus(const Host *host, FcXml *system)
{
    int32_t count = 0;
    bool are_alike = true;
    for (const Device *nic = host->nics; nic < host->nics + host->nic_count; nic++) {
        count += nic->is_compute;
        are_alike &= !nic->is_compute || (nic->rate > 1 && nic->rate >= host->best_rate);
    }
    if (count <= host->gpu_count || (are_alike && is_even(count, host->gpu_count)))
        return;
    fc_tree_assume(system,
                   "nothing tells which of %d NICs for %d GPU%s serve storage; assumed none. If some do, add "
                   "the output of ibstat, or count the others with --nics",
                   count, host->gpu_count, host->gpu_count == 1 ? "" : "s");
    mark_as_about_storage(system);
}

void fc_set_storage_nics_aside(FcXml *system)
{
    g_autofree Host *host = g_new0(Host, 1);
    if (!is_one_host(system) || !find_devices(host, system, (Device){0}) || host->gpu_count == 0)
        return;
    host->is_by_bridge = !rate_near_nics(host);
    if (rate_near_nics(host))
        fill_gaps(host, count_gaps(host, add_bridge_neighbours(
                                             host, drop_surplus(host, drop_bonds(host, choose_near(host))))));
    else
        choose_by_rate(host);
    note_doubtful_surplus(host, system);
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Device *nic = host->nics; nic < host->nics + host->nic_count; nic++) {
        for (int32_t i = 0; !nic->is_compute && i < FC_LEN(nic->element->children); i++) {
            FcXml *port = nic->element->children->pdata[i];
            if (strcmp(fc_xml_value(port, "net"), "0") != 0 && !*fc_xml_value(port, "storage"))
                fc_xml_set(port, "storage", "assumed");
            fc_xml_set(port, "net", "0");
            if (nic->rate > 0)
                g_string_append_printf(names, "%s%.40s", names->len ? ", " : "",
                                       fc_settings_text(port->attributes, "name", "a NIC"));
        }
    }
    if (names->len == 0)
        return;
    fc_tree_assume(
        system,
        "assumed %s to serve storage or management, since the GPUs have their own, nearer or faster NICs; "
        "--all-nics uses them",
        names->str);
    mark_as_about_storage(system);
}
