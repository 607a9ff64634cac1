/* Finds races in a listing with vector clocks. Only steps of one rank can race, so each rank in turn has its
 * workers' clocks carried through all steps, its peers' included. */
#include "schedules/verify/races.h"

#include "base/intern.h"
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
} WorkerState;

static bool try_step(const FcListing *listing, WorkerState *states, int32_t worker, GArray *order)
{
    const FcListedWorker *it = &listing->workers[worker];
    WorkerState *state = &states[worker];
    if (state->next == it->step_count)
        return false;
    const FcListedStep *step = &it->steps[state->next];
    Event event = {worker, state->next, {state->next > 0 ? state->places[state->next - 1] : 0, 0, 0}};
    if (step->after_worker >= 0 && !(event.causes[1] = states[step->after_worker].places[step->after_step]))
        return false;
    if (fc_operands_use_peers(step->ins, step->in_count) &&
        !(event.causes[2] = GPOINTER_TO_INT(g_queue_pop_head(&states[it->sender].sent))))
        return false;
    g_array_append_val(order, event);
    state->places[state->next++] = FC_LEN(order);
    if (fc_operands_use_peers(step->outs, step->out_count))
        g_queue_push_tail(&state->sent, GINT_TO_POINTER(FC_LEN(order)));
    return true;
}

/* One loop's steps, each after its causes. The list is incomplete if the context is cancelled. */
static GArray *order_steps(const FcListing *listing)
{
    GArray *order = FC_ARRAY_OF(Event);
    g_autofree WorkerState *states = FC_NEW(WorkerState, listing->worker_count);
    for (int32_t i = 0; i < listing->worker_count; i++)
        states[i].places = FC_NEW(int32_t, listing->workers[i].step_count);
    for (int32_t before = -1; before < FC_LEN(order) && fc_check_not_cancelled(NULL);) {
        before = FC_LEN(order);
        for (int32_t i = 0; i < listing->worker_count; i++)
            while (try_step(listing, states, i, order))
                continue;
    }
    for (int32_t i = 0; i < listing->worker_count; i++) {
        g_free(states[i].places);
        g_queue_clear(&states[i].sent);
    }
    return order;
}

/* The vector clocks of one rank's workers. */
typedef struct {
    const FcListing *listing;
    const Event *events;
    int32_t first_worker;
    int32_t workers;
    int32_t *clocks;    /* [place][worker]: the steps of that worker that the event follows or is */
    FcIntern *blocks;   /* buffer and block */
    GPtrArray *touches; /* for each a GArray of places: its last write, or -1, and the reads since */
} RankClocks;

static const FcListedStep *step_of(const RankClocks *view, int32_t place)
{
    return &view->listing->workers[view->events[place].worker].steps[view->events[place].index];
}

static bool touch(const RankClocks *view, int32_t place, int64_t block, bool is_write, GError **error)
{
    const int32_t index = fc_intern(view->blocks, &block);
    if (index == FC_LEN(view->touches))
        g_ptr_array_add(view->touches, g_array_append_vals(FC_ARRAY_OF(int32_t), &(int32_t){-1}, 1));
    GArray *touches = view->touches->pdata[index];
    for (int32_t i = 0; i < (is_write ? FC_LEN(touches) : 1); i++) {
        const int32_t other = g_array_index(touches, int32_t, i);
        if (other >= 0 &&
            view->clocks[(int64_t)place * view->workers + view->events[other].worker - view->first_worker] <=
                view->events[other].index) {
            fc_set_error(
                error, FC_ERROR_CHECK, (FcOrigin){view->listing->file, step_of(view, place)->line},
                "this step and the one on line %d touch the same chunk, and neither waits for the other",
                step_of(view, other)->line);
            return false;
        }
    }
    g_array_append_val(g_array_set_size(touches, is_write ? 0 : touches->len), place);
    return true;
}

static bool check_event(const RankClocks *view, int32_t place, GError **error)
{
    const Event *event = &view->events[place];
    int32_t *clock = view->clocks + (int64_t)place * view->workers;
    for (int32_t i = 0; i < FC_COUNT(event->causes); i++)
        for (int32_t worker = 0; event->causes[i] > 0 && worker < view->workers; worker++)
            clock[worker] =
                MAX(clock[worker], view->clocks[(int64_t)(event->causes[i] - 1) * view->workers + worker]);
    if (event->worker < view->first_worker || event->worker >= view->first_worker + view->workers)
        return true;
    clock[event->worker - view->first_worker] = event->index + 1;
    const FcListedStep *step = step_of(view, place);
    for (int32_t i = 0; i < step->in_count + step->out_count; i++) {
        const FcOperand *operand = i < step->in_count ? &step->ins[i] : &step->outs[i - step->in_count];
        for (int32_t block = 0; operand->place != FC_PEER && block < step->count; block++)
            if (!touch(view, place, (int64_t)operand->place << 32 | (operand->shift + block),
                       i >= step->in_count, error))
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
    RankClocks view = {listing, .events = FC_ITEMS(order, Event)};
    for (; view.first_worker < listing->worker_count; view.first_worker += view.workers) {
        if (!fc_check_not_cancelled(error))
            return false;
        const FcListedWorker *first = &listing->workers[view.first_worker];
        for (view.workers = 1; view.first_worker + view.workers < listing->worker_count &&
                               first[view.workers].rank == first->rank;)
            view.workers++;
        g_autofree int32_t *clocks = view.clocks = FC_NEW(int32_t, (int64_t)order->len * view.workers);
        g_autoptr(FcIntern) blocks = view.blocks = fc_intern_new(sizeof(int64_t));
        g_autoptr(GPtrArray) touches = view.touches =
            g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        for (int32_t place = 0; place < FC_LEN(order); place++)
            if (!check_event(&view, place, error))
                return false;
    }
    return true;
}
