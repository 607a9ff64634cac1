/* Rates are max-min fair if each transfer is at full speed or has a bottleneck: a full link on which no other
 * is faster. So an update shares out what the others leave among the transfers that a change touches, and takes
 * in more of them only while that rule is broken. */
#include "sim/replay/contention.h"

#include "sim/sharing.h"

/* Loads are whole numbers, so that taking one back leaves no rounding dust. */
#define FULL_LOAD 0x1p40
#define OVERLOAD (FULL_LOAD * (1 + 1e-10))
#define TIE 1e-11

typedef struct {
    int32_t party;
    double s_per_byte;
} User;

typedef struct {
    int64_t load;  /* if all its users ran at full speed */
    GArray *users; /* User; NULL until it has one */
    int32_t trial; /* its place in the update's `trials`, plus one; or 0 */
} Link;

typedef struct {
    const FcBurden *burden; /* NULL if it has ended */
    double bytes_per_s;
    int32_t bottleneck; /* or FC_NONE */
    bool is_open;       /* its rate is to be found afresh */
} Transfer;

/* An overloaded link of the open transfers. */
typedef struct {
    int32_t link;
    double used;         /* its share that they take */
    double fastest_open; /* bytes a second */
    double fastest_other;
    bool is_bottleneck; /* an open transfer has it for a bottleneck */
} Trial;

struct FcContention {
    Transfer *transfers;
    Link *links;
    int32_t link_count;
    GArray *open; /* int32_t: parties */
    /* These serve one update. */
    GArray *trials;
    GArray *spares;  /* double, by trial: the share that the others leave */
    GArray *flows;   /* FcFlow, as in `open` */
    FcLinkList uses; /* of the flows, one after the other, by trial */
    GArray *speeds;
};

FcContention *fc_contention_new(int32_t party_count, int32_t link_count)
{
    FcContention *contention = g_new(FcContention, 1);
    *contention = (FcContention){FC_NEW(Transfer, party_count),
                                 FC_NEW(Link, link_count),
                                 link_count,
                                 FC_ARRAY_OF(int32_t),
                                 FC_ARRAY_OF(Trial),
                                 FC_ARRAY_OF(double),
                                 FC_ARRAY_OF(FcFlow),
                                 .speeds = FC_ARRAY_OF(FcTransferSpeed)};
    return contention;
}

void fc_contention_free(FcContention *contention)
{
    if (!contention)
        return;
    for (int32_t i = 0; i < contention->link_count; i++)
        g_clear_pointer(&contention->links[i].users, g_array_unref);
    g_free(contention->transfers);
    g_free(contention->links);
    g_array_unref(contention->open);
    g_array_unref(contention->trials);
    g_array_unref(contention->spares);
    g_array_unref(contention->flows);
    g_array_unref(contention->speeds);
    fc_link_list_clear(&contention->uses);
    g_free(contention);
}

static bool is_overloaded(const Link *link)
{
    return (double)link->load > OVERLOAD;
}

static void open_transfer(FcContention *contention, int32_t party)
{
    if (!contention->transfers[party].is_open)
        g_array_append_val(contention->open, party);
    contention->transfers[party].is_open = true;
}

void fc_contention_add(FcContention *contention, int32_t party, const FcBurden *burden)
{
    Transfer *transfer = &contention->transfers[party];
    *transfer = (Transfer){burden, burden->uses.count > 0 ? burden->bytes / burden->transfer_s : 0, FC_NONE,
                           transfer->is_open};
    for (int32_t i = 0; i < burden->uses.count; i++) {
        const FcLinkShare *dimension = &burden->uses.items[i];
        Link *link = &contention->links[dimension->link];
        link->users = link->users ? link->users : FC_ARRAY_OF(User);
        g_array_append_vals(link->users, (&(User){party, dimension->weight / transfer->bytes_per_s}), 1);
        link->load += (int64_t)(dimension->weight * FULL_LOAD);
        if (is_overloaded(link))
            open_transfer(contention, party);
    }
}

void fc_contention_remove(FcContention *contention, int32_t party)
{
    const FcBurden *burden = g_steal_pointer(&contention->transfers[party].burden);
    for (const FcLinkShare *dimension = burden->uses.items;
         dimension && dimension < burden->uses.items + burden->uses.count; dimension++) {
        Link *link = &contention->links[dimension->link];
        link->load -= (int64_t)(dimension->weight * FULL_LOAD);
        for (int32_t i = FC_LEN(link->users) - 1; i >= 0; i--) {
            const int32_t user = FC_ITEMS(link->users, User)[i].party;
            if (user == party)
                g_array_remove_index_fast(link->users, (guint)i);
            else if (contention->transfers[user].bottleneck == dimension->link)
                open_transfer(contention, user);
        }
    }
}

bool fc_contention_is_stale(const FcContention *contention)
{
    return contention->open->len > 0;
}

/* Lists the transfers that have been opened since the last time as flows over their overloaded links. */
static void add_flows(FcContention *contention)
{
    for (int32_t next = FC_LEN(contention->flows); next < FC_LEN(contention->open); next++) {
        const FcBurden *burden = contention->transfers[g_array_index(contention->open, int32_t, next)].burden;
        FcFlow flow = {.max_work_per_s =
                           burden && burden->uses.count > 0 ? burden->bytes / burden->transfer_s : 1};
        for (int32_t i = 0; burden && i < burden->uses.count; i++) {
            const FcLinkShare *dimension = &burden->uses.items[i];
            Link *link = &contention->links[dimension->link];
            if (!is_overloaded(link))
                continue;
            if (!link->trial)
                link->trial =
                    FC_LEN(g_array_append_vals(contention->trials, &(Trial){.link = dimension->link}, 1));
            fc_link_list_add(&contention->uses, link->trial - 1, dimension->weight / flow.max_work_per_s);
            flow.use_count++;
        }
        g_array_append_val(contention->flows, flow);
    }
    FcFlow *flows = FC_ITEMS(contention->flows, FcFlow);
    for (int32_t i = 0, first = 0; i < FC_LEN(contention->flows); first += flows[i++].use_count)
        flows[i].uses = flows[i].use_count > 0 ? contention->uses.items + first : NULL;
}

static void share_spares(FcContention *contention)
{
    Trial *trials = FC_ITEMS(contention->trials, Trial);
    double *spares = FC_ITEMS(g_array_set_size(contention->spares, contention->trials->len), double);
    for (int32_t i = 0; i < FC_LEN(contention->trials); i++) {
        const GArray *users = contention->links[trials[i].link].users;
        trials[i] = (Trial){.link = trials[i].link};
        spares[i] = 1;
        for (const User *user = FC_ITEMS(users, User); user < FC_ITEMS(users, User) + users->len; user++) {
            const Transfer *transfer = &contention->transfers[user->party];
            const double bytes_per_s = transfer->is_open ? 0 : transfer->bytes_per_s;
            spares[i] = MAX(spares[i] - user->s_per_byte * bytes_per_s, 0);
            trials[i].fastest_other = MAX(trials[i].fastest_other, bytes_per_s);
        }
    }
    FcFlow *flows = FC_ITEMS(contention->flows, FcFlow);
    g_autofree double *rates = FC_NEW(double, contention->flows->len);
    fc_fair_rates(flows, FC_LEN(contention->flows), spares, FC_LEN(contention->trials), rates);
    for (int32_t i = 0; i < FC_LEN(contention->flows); i++) {
        contention->transfers[g_array_index(contention->open, int32_t, i)].bytes_per_s = rates[i];
        for (int32_t j = 0; j < flows[i].use_count; j++) {
            Trial *trial = &trials[flows[i].uses[j].link];
            trial->used += flows[i].uses[j].weight * rates[i];
            trial->fastest_open = MAX(trial->fastest_open, rates[i]);
        }
    }
}

static bool is_full(const FcContention *contention, int32_t trial)
{
    return FC_ITEMS(contention->trials, Trial)[trial].used >=
           g_array_index(contention->spares, double, trial) - TIE;
}

/* Of the links that held each flow back, takes the one where the others are slowest. */
static void name_bottlenecks(const FcContention *contention)
{
    for (int32_t i = 0; i < FC_LEN(contention->flows); i++) {
        const FcFlow *flow = &FC_ITEMS(contention->flows, FcFlow)[i];
        Transfer *transfer = &contention->transfers[g_array_index(contention->open, int32_t, i)];
        Trial *best = NULL;
        for (int32_t j = 0; j < flow->use_count && transfer->bytes_per_s < flow->max_work_per_s; j++) {
            Trial *trial = &FC_ITEMS(contention->trials, Trial)[flow->uses[j].link];
            if (is_full(contention, flow->uses[j].link) &&
                trial->fastest_open <= transfer->bytes_per_s * (1 + TIE) &&
                (!best || trial->fastest_other < best->fastest_other))
                best = trial;
        }
        transfer->bottleneck = best ? best->link : FC_NONE;
        if (best)
            best->is_bottleneck = true;
    }
}

/* Opens those that have more than a fair share of an open transfer's bottleneck, or have lost their own. */
static void open_the_wronged(FcContention *contention)
{
    for (int32_t i = 0; i < FC_LEN(contention->trials); i++) {
        const Trial *trial = &FC_ITEMS(contention->trials, Trial)[i];
        const GArray *users = contention->links[trial->link].users;
        for (const User *user = FC_ITEMS(users, User); user < FC_ITEMS(users, User) + users->len; user++) {
            const Transfer *other = &contention->transfers[user->party];
            if ((trial->is_bottleneck && other->bytes_per_s > trial->fastest_open * (1 + TIE)) ||
                (other->bottleneck == trial->link &&
                 (!is_full(contention, i) || trial->fastest_open > other->bytes_per_s * (1 + TIE))))
                open_transfer(contention, user->party);
        }
    }
}

const GArray *fc_contention_update(FcContention *contention)
{
    while (contention->flows->len < contention->open->len) {
        add_flows(contention);
        share_spares(contention);
        name_bottlenecks(contention);
        open_the_wronged(contention);
    }
    g_array_set_size(contention->speeds, 0);
    for (int32_t i = 0; i < FC_LEN(contention->open); i++) {
        const int32_t party = g_array_index(contention->open, int32_t, i);
        Transfer *transfer = &contention->transfers[party];
        const FcTransferSpeed speed = {party, transfer->bytes_per_s /
                                                  FC_ITEMS(contention->flows, FcFlow)[i].max_work_per_s};
        transfer->is_open = false;
        if (transfer->burden)
            g_array_append_val(contention->speeds, speed);
    }
    for (int32_t i = 0; i < FC_LEN(contention->trials); i++)
        contention->links[FC_ITEMS(contention->trials, Trial)[i].link].trial = 0;
    g_array_set_size(contention->open, 0);
    g_array_set_size(contention->trials, 0);
    g_array_set_size(contention->flows, 0);
    contention->uses.count = 0;
    return contention->speeds;
}
