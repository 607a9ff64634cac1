#include "topologies/inventory/matrix.h"

#include "base/sets.h"
#include "topologies/formats/node_xml.h"

typedef struct {
    const FcMatrix *matrix;
    int32_t *sets[FC_CELL_SYS];                         /* the devices that are at most that far apart */
    FcXml *holders[FC_CELL_SYS][FC_MAX_MATRIX_DEVICES]; /* by set */
    FcXml *system;
    int32_t switches;
} Builder;

static int32_t set_size(const Builder *builder, FcCell level, int32_t device)
{
    int32_t size = 0;
    for (int32_t i = 0; i < builder->matrix->count; i++)
        size += fc_set_of(builder->sets[level], i) == fc_set_of(builder->sets[level], device);
    return size;
}

static bool may_share_cpu(const Builder *builder, int32_t one, int32_t other)
{
    int32_t *sets = builder->sets[FC_CELL_NODE];
    for (int32_t a = 0; a < builder->matrix->count; a++)
        for (int32_t b = 0; b < builder->matrix->count && fc_set_of(sets, a) == fc_set_of(sets, one); b++)
            if (fc_set_of(sets, b) == fc_set_of(sets, other) && builder->matrix->cells[a][b] == FC_CELL_SYS)
                return false;
    return true;
}

/* Between linked GPUs only the affinity tells which share a CPU. It also outweighs SYS, which some drivers
 * print between the root ports of one CPU. */
static void group_devices(Builder *builder)
{
    const FcMatrix *matrix = builder->matrix;
    for (FcCell level = FC_CELL_PIX; level <= FC_CELL_NODE; level++) {
        builder->sets[level] = fc_sets_new(matrix->count);
        for (int32_t a = 0; a < matrix->count; a++)
            for (int32_t b = 0; b < a; b++)
                if (matrix->cells[a][b] <= level)
                    fc_sets_join(builder->sets[level], a, b);
    }
    int32_t *cpus = builder->sets[FC_CELL_NODE];
    const bool has_affinities = strcmp(matrix->affinities[0], matrix->affinities[matrix->gpus - 1]) != 0;
    for (int32_t a = 0; a < matrix->gpus; a++)
        for (int32_t b = 0; b < a; b++)
            if (fc_set_of(cpus, a) != fc_set_of(cpus, b) &&
                strcmp(matrix->affinities[a], matrix->affinities[b]) == 0 &&
                (has_affinities || may_share_cpu(builder, a, b)))
                fc_sets_join(cpus, a, b);
}

/* Beside Grace a GPU's PCIe path says nothing, since data takes the C2C link. */
static void place_grace_nics(const Builder *builder)
{
    const FcMatrix *matrix = builder->matrix;
    int32_t *cpus = builder->sets[FC_CELL_NODE];
    for (int32_t nic = matrix->gpus; nic < matrix->count; nic++)
        if (fc_set_of(cpus, nic) < matrix->gpus)
            return;
    for (int32_t nic = matrix->gpus; nic < matrix->count; nic++) {
        cpus[nic] = fc_set_of(cpus, (nic - matrix->gpus) * matrix->gpus / (matrix->count - matrix->gpus));
        for (FcCell level = FC_CELL_PIX; level < FC_CELL_NODE; level++)
            builder->sets[level][nic] = nic;
    }
    if (matrix->count > matrix->gpus)
        fc_tree_assume(builder->system, "the matrix shows no NIC near a GPU, as is usual beside Grace; assumed "
                                        "the NICs to be dealt evenly over the CPUs");
}

static FcXml *add_pci(const Builder *builder, FcXml *parent, int32_t device, int32_t bus, const char *class)
{
    FcXml *pci = fc_xml_add(parent, "pci");
    fc_xml_set(pci, "busid", "%s", fc_invented_bus_id(bus).text);
    fc_xml_set(pci, "class", "%s", class);
    if (fc_xml_is(parent, "cpu"))
        fc_xml_set(pci, "host_bridge", "%d", fc_set_of(builder->sets[FC_CELL_PHB], device) + 1);
    return pci;
}

static FcXml *holder_of(Builder *builder, int32_t device)
{
    FcXml **cpu = &builder->holders[FC_CELL_NODE][fc_set_of(builder->sets[FC_CELL_NODE], device)];
    if (!*cpu) {
        int32_t number = 0;
        for (int32_t i = 0; i < FC_LEN(builder->system->children); i++)
            number += fc_xml_is(fc_xml_child(builder->system, i), "cpu");
        *cpu = fc_xml_add(builder->system, "cpu");
        fc_xml_set(*cpu, "numaid", "%d", number);
    }
    FcXml *holder = *cpu;
    for (FcCell level = FC_CELL_PXB; level >= FC_CELL_PIX; level--) {
        FcXml **own = &builder->holders[level][fc_set_of(builder->sets[level], device)];
        const int32_t inner = level == FC_CELL_PIX ? 1 : set_size(builder, FC_CELL_PIX, device);
        /* Under an outer switch, a lone device still needs its own, or it would be PIX to its neighbours. */
        const bool is_needed = set_size(builder, level, device) > inner ||
                               (level == FC_CELL_PIX && (holder != *cpu || builder->matrix->hides_switches));
        if (is_needed && !*own)
            *own = add_pci(builder, holder, device, FC_MAX_MATRIX_DEVICES + builder->switches++, "0x060400");
        holder = is_needed ? *own : holder;
    }
    return holder;
}

/* Guesses the GPU model from how the GPUs are linked. */
static const char *likely_gpu(const FcMatrix *matrix)
{
    int32_t max_links = 0;
    int32_t sum = 0;
    for (int32_t a = 0; a < matrix->gpus; a++) {
        int32_t own = 0;
        for (int32_t b = 0; b < matrix->gpus; b++) {
            max_links = MAX(max_links, matrix->links[a][b]);
            own += matrix->links[a][b];
        }
        sum = MAX(sum, own);
    }
    if (matrix->amd_gpu)
        return matrix->amd_gpu;
    if (matrix->is_ascend)
        return matrix->has_hccs_switch ? "ascend-910c" : "ascend-910b";
    if (matrix->is_beside_grace)
        return max_links == 18 ? "gb200" : "gh200";
    const int32_t links = sum > 18 ? max_links : sum;
    return links > 12  ? "h100"
           : links > 8 ? "a100"
           : links > 6 ? "h800"
           : links > 4 ? "v100"
           : links > 0 ? "a6000"
                       : "l40s";
}

static bool is_near_gpu(const Builder *builder, int32_t nic)
{
    return fc_set_of(builder->sets[FC_CELL_PXB], nic) < builder->matrix->gpus;
}

FcXml *fc_matrix_tree(const FcMatrix *matrix, FcOrigin origin)
{
    Builder builder = {matrix, .system = fc_xml_new("system", origin)};
    fc_xml_set(builder.system, "version", "1");
    if (matrix->has_hccs_switch)
        fc_xml_set(builder.system, "nvlinks", "unknown");
    group_devices(&builder);
    if (matrix->is_beside_grace)
        place_grace_nics(&builder);
    int32_t near_nics = 0;
    for (int32_t i = matrix->gpus; i < matrix->count; i++)
        near_nics += is_near_gpu(&builder, i);
    for (int32_t i = 0; i < matrix->count; i++) {
        FcXml *pci =
            add_pci(&builder, holder_of(&builder, i), i, i, i < matrix->gpus ? "0x030200" : "0x020700");
        FcXml *element = i < matrix->gpus ? fc_xml_add(pci, "gpu") : fc_xml_add(fc_xml_add(pci, "nic"), "net");
        fc_xml_set(element, "dev", "%d", i < matrix->gpus ? i : i - matrix->gpus);
        fc_xml_set(element, i < matrix->gpus ? "likely" : "name", "%s",
                   i < matrix->gpus ? likely_gpu(matrix) : matrix->names[i]);
        if (i >= matrix->gpus && g_ascii_strncasecmp(matrix->names[i], "roce", 4) == 0)
            fc_xml_set(element, "link", "roce");
        if (i >= matrix->gpus && near_nics >= matrix->gpus && !is_near_gpu(&builder, i))
            fc_xml_set(element, "storage", "spare");
    }
    for (FcCell level = FC_CELL_PIX; level <= FC_CELL_NODE; level++)
        g_free(builder.sets[level]);
    return builder.system;
}
