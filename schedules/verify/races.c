/* Finds races in a listing with vector clocks. Only steps of one rank can race, so each rank in turn has its
 * workers' clocks carried through all steps, its peers' included. */
#include "base/intern.h"
#include "schedules/listing.h"
#include "schedules/progress.h"

#define MAX_CLOCK_MOVES 2e10

/* A step, with those that it directly follows. */
typedef struct {
    int32_t worker;
    int32_t index;
    int32_t
        causes[3]; /* places in the order, plus one: its worker's last step, the awaited one, the sender's */
} Event;

typedef struct {
    int32_t *places; /* by step, plus one once it has run */
    int32_t next;
    GQueue sent; /* places plus one, that the receiver has yet to take */
} Runner;

static bool try_step(const FcListing *listing, Runner *runners, int32_t worker, GArray *order)
{
    const FcListedWorker *it = &listing->workers[worker];
    Runner *runner = &runners[worker];
    if (runner->next == it->step_count)
        return false;
    const FcListedStep *step = &it->steps[runner->next];
    Event event = {worker, runner->next, {runner->next > 0 ? runner->places[runner->next - 1] : 0, 0, 0}};
    if (step->after_worker >= 0 && !(event.causes[1] = runners[step->after_worker].places[step->after_step]))
        return false;
    if (fc_taps_use_peers(step->ins, step->in_count) &&
        !(event.causes[2] = GPOINTER_TO_INT(g_queue_pop_head(&runners[it->sender].sent))))
        return false;
    g_array_append_val(order, event);
    runner->places[runner->next++] = FC_LEN(order);
    if (fc_taps_use_peers(step->outs, step->out_count))
        g_queue_push_tail(&runner->sent, GINT_TO_POINTER(FC_LEN(order)));
    return true;
}

/* One loop's steps, each after its causes. */
static GArray *order_steps(const FcListing *listing)
{
    GArray *order = FC_ARRAY_OF(Event);
    g_autofree Runner *runners = FC_NEW(Runner, listing->worker_count);
    for (int32_t i = 0; i < listing->worker_count; i++)
        runners[i].places = FC_NEW(int32_t, listing->workers[i].step_count);
    for (int32_t before = -1; before < FC_LEN(order);) {
        before = FC_LEN(order);
        for (int32_t i = 0; i < listing->worker_count; i++)
            while (try_step(listing, runners, i, order))
                continue;
    }
    for (int32_t i = 0; i < listing->worker_count; i++) {
        g_free(runners[i].places);
        g_queue_clear(&runners[i].sent);
    }
    return order;
}

/* One rank's view. */
typedef struct {
    const FcListing *listing;
    const Event *events;
    int32_t first_worker;
    int32_t workers;
    int32_t *clocks;    /* [place][worker]: the steps of that worker that the event follows or is */
    FcIntern *blocks;   /* buffer and block */
    GPtrArray *touches; /* for each a GArray of places: its last write, or -1, and the reads since */
} Watch;

static const FcListedStep *step_of(const Watch *watch, int32_t place)
{
    return &watch->listing->workers[watch->events[place].worker].steps[watch->events[place].index];
}

static bool touch(const Watch *watch, int32_t place, int64_t block, bool is_write, GError **error)
{
    const int32_t index = fc_intern(watch->blocks, &block);
    if (index == FC_LEN(watch->touches))
        g_ptr_array_add(watch->touches, g_array_append_vals(FC_ARRAY_OF(int32_t), &(int32_t){-1}, 1));
    GArray *touches = watch->touches->pdata[index];
    for (int32_t i = 0; i < (is_write ? FC_LEN(touches) : 1); i++) {
        const int32_t other = g_array_index(touches, int32_t, i);
        if (other >= 0 && watch->clocks[(int64_t)place * watch->workers + watch->events[other].worker -
                                        watch->first_worker] <= watch->events[other].index) {
            fc_set_error(
                error, FC_ERROR_CHECK, (FcOrigin){watch->listing->file, step_of(watch, place)->line},
                "this step and the one on line %d touch the same chunk, and neither waits for the other",
                step_of(watch, other)->line);
            return false;
        }
    }
    g_array_append_val(g_array_set_size(touches, is_write ? 0 : touches->len), place);
    return true;
}

static bool watch_event(const Watch *watch, int32_t place, GError **error)
{
    const Event *event = &watch->events[place];
    int32_t *clock = watch->clocks + (int64_t)place * watch->workers;
    for (int32_t i = 0; i < FC_COUNT(event->causes); i++)
        for (int32_t worker = 0; event->causes[i] > 0 && worker < watch->workers; worker++)
            clock[worker] =
                MAX(clock[worker], watch->clocks[(int64_t)(event->causes[i] - 1) * watch->workers + worker]);
    if (event->worker < watch->first_worker || event->worker >= watch->first_worker + watch->workers)
        return true;
    clock[event->worker - watch->first_worker] = event->index + 1;
    const FcListedStep *step = step_of(watch, place);
    for (int32_t i = 0; i < step->in_count + step->out_count; i++) {
        const FcTap *tap = i < step->in_count ? &step->ins[i] : &step->outs[i - step->in_count];
        for (int32_t block = 0; tap->place != FC_PEER && block < step->count; block++)
            if (!touch(watch, place, (int64_t)tap->place << 32 | (tap->shift + block), i >= step->in_count,
                       error))
                return false;
    }
    return true;
}

bool fc_listing_check_races(const FcListing *listing, GError **error)
{
    g_autoptr(GArray) order = order_steps(listing);
    if ((double)order->len * listing->worker_count > MAX_CLOCK_MOVES)
        return fc_fail(
            error,
            "%d thread blocks with %d steps are too many to search for races; verify a schedule for fewer GPUs",
            listing->worker_count, FC_LEN(order));
    Watch watch = {listing, .events = FC_ITEMS(order, Event)};
    for (; watch.first_worker < listing->worker_count; watch.first_worker += watch.workers) {
        const FcListedWorker *first = &listing->workers[watch.first_worker];
        for (watch.workers = 1; watch.first_worker + watch.workers < listing->worker_count &&
                                first[watch.workers].rank == first->rank;)
            watch.workers++;
        g_autofree int32_t *clocks = watch.clocks = FC_NEW(int32_t, (int64_t)order->len * watch.workers);
        g_autoptr(FcIntern) blocks = watch.blocks = fc_intern_new(sizeof(int64_t));
        g_autoptr(GPtrArray) touches = watch.touches =
            g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        for (int32_t place = 0; place < FC_LEN(order); place++)
            if (!watch_event(&watch, place, error))
                return false;
    }
    return true;
}
