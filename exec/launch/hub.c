#include "exec/launch/hub.h"

#include <errno.h>

#include "exec/launch/door.h"
#include "exec/launch/tally.h"
#include "exec/launch/team.h"

/* A death shows at the dead rank's peers too. The hub waits this long to see it for itself. */
#define ECHO_S 0.03

enum {
    MAX_NAMED_RANKS = 4
};

typedef struct {
    FcWire *wire; /* NULL until it has joined */
    char *state;
    bool is_done;
} Process;

struct FcHub {
    const FcTrial *trial;
    int32_t process_count;
    Process *processes;
    int32_t joined;
    int32_t done;
    FcDoor *door;
    const FcLaunchPlace *place;
    FcDigest digest;
    FcDigest salt;
    bool has_seen_wrong_key;
    GByteArray **letters; /* by addressee; the last is for everyone */
    int32_t posted;
    int32_t record_bytes;
    double still_s;
    FcTally tally;
    GError *failure;
    bool may_be_echo; /* the failure is what a rank reported */
    int32_t lost;
};

FcHub *fc_hub_new(const FcTrial *trial, FcWarnings *warnings)
{
    const int32_t ranks = trial->job->rank_count;
    FcHub *hub = g_new(FcHub, 1);
    *hub = (FcHub){.trial = trial,
                   .process_count = ranks / trial->ranks_a_process,
                   .processes = FC_NEW(Process, ranks),
                   .letters = FC_NEW(GByteArray *, ranks + 1),
                   .tally = fc_tally_new(trial, warnings),
                   .lost = FC_NONE};
    for (int32_t i = 0; i <= ranks; i++)
        hub->letters[i] = g_byte_array_new();
    return hub;
}

void fc_hub_free(FcHub *hub)
{
    if (!hub)
        return;
    for (int32_t i = 0; i < hub->process_count; i++) {
        fc_wire_free(hub->processes[i].wire);
        g_free(hub->processes[i].state);
    }
    for (int32_t i = 0; i <= hub->trial->job->rank_count; i++)
        g_byte_array_unref(hub->letters[i]);
    fc_door_free(hub->door);
    fc_tally_clear(&hub->tally);
    g_clear_error(&hub->failure);
    g_free(hub->letters);
    g_free(hub->processes);
    g_free(hub);
}

void fc_hub_seat(FcHub *hub, int32_t process, int descriptor)
{
    hub->processes[process].wire = fc_wire_new(descriptor);
    hub->joined++;
}

bool fc_hub_open_door(FcHub *hub, const FcLaunchPlace *place, FcAddress address, GError **error)
{
    hub->place = place;
    hub->digest = fc_trial_digest(hub->trial);
    fc_random_secret(&hub->salt, sizeof hub->salt);
    hub->door = fc_door_new(address, sizeof(FcGreeting), true);
    /* Behind address translation, the address that others call is not this machine's own. */
    if (!hub->door && errno == EADDRNOTAVAIL && !hub->trial->keeps_to_loopback)
        hub->door = fc_door_new(fc_address_anywhere(address), sizeof(FcGreeting), true);
    return hub->door || fc_fail_run(error, "rank 0 cannot listen at %s: %s; set another MASTER_PORT",
                                    fc_address_text(address).text, g_strerror(errno));
}

int32_t fc_hub_lost_process(const FcHub *hub)
{
    return hub->lost;
}

static int32_t first_rank(const FcHub *hub, int32_t process)
{
    return process * hub->trial->ranks_a_process;
}

/* Where to put an error, so that the first one stands. */
static GError **blame(FcHub *hub)
{
    return hub->failure ? NULL : &hub->failure;
}

static void answer_door(FcHub *hub)
{
    FcGreeting greeting;
    FcDigest challenge;
    for (int caller; hub->door && (caller = fc_door_next(hub->door, &greeting, challenge.bytes)) >= 0;) {
        FcGreetingVerdict verdict = fc_greeting_judge(&greeting, &challenge, hub->place, &hub->digest);
        if (verdict >= FC_GREETING_OTHER_TRIAL && hub->processes[greeting.process].wire)
            verdict = FC_GREETING_RANK_TAKEN;
        fc_greeting_answer(caller, &greeting, verdict, hub->place, &hub->salt);
        hub->has_seen_wrong_key |= verdict == FC_GREETING_WRONG_KEY;
        if (verdict < FC_GREETING_OTHER_TRIAL) {
            fc_close(&caller);
            continue;
        }
        fc_hub_seat(hub, greeting.process, caller);
        hub->still_s = 0;
        if (verdict == FC_GREETING_OTHER_TRIAL)
            fc_fail_run(blame(hub),
                        "rank %d holds another plan than rank 0; give every rank the same command line, files "
                        "and release of fabricast",
                        first_rank(hub, greeting.process));
        if (hub->joined == hub->process_count)
            g_clear_pointer(&hub->door, fc_door_free);
    }
}

static void deliver_letters(FcHub *hub)
{
    const int32_t ranks = hub->trial->job->rank_count;
    GByteArray *for_everyone = hub->letters[ranks];
    for (int32_t rank = 0; rank < ranks; rank++) {
        GByteArray *own = g_byte_array_append(hub->letters[rank], for_everyone->data, for_everyone->len);
        fc_wire_send(hub->processes[rank / hub->trial->ranks_a_process].wire,
                     (FcFrame){FC_FRAME_LETTERS, rank, hub->record_bytes, (int32_t)own->len}, own->data);
        g_byte_array_set_size(own, 0);
    }
    g_byte_array_set_size(for_everyone, 0);
    hub->posted = 0;
}

/* Each record's addressee is replaced by its sender. */
static bool post_letters(FcHub *hub, FcFrame frame, const guint8 *records)
{
    const int32_t ranks = hub->trial->job->rank_count;
    if (frame.detail < (int32_t)sizeof(int32_t) || frame.bytes % frame.detail != 0 ||
        (hub->posted > 0 && frame.detail != hub->record_bytes))
        return false;
    hub->record_bytes = frame.detail;
    for (int32_t at = 0; at < frame.bytes; at += frame.detail) {
        int32_t to;
        memcpy(&to, records + at, sizeof to);
        if (to < FC_EVERYONE || to >= ranks)
            return false;
        GByteArray *pile = hub->letters[to == FC_EVERYONE ? ranks : to];
        g_byte_array_append(pile, (const guint8 *)&frame.rank, sizeof frame.rank);
        g_byte_array_append(pile, records + at + sizeof to, (guint)frame.detail - (guint)sizeof to);
    }
    if (++hub->posted == ranks && hub->joined == hub->process_count && !hub->failure)
        deliver_letters(hub);
    return true;
}

static void take_frame(FcHub *hub, int32_t index, FcFrame frame, const void *payload)
{
    Process *process = &hub->processes[index];
    if (frame.kind != FC_FRAME_BEAT || frame.detail)
        hub->still_s = 0;
    if (frame.rank < 0 || frame.rank / hub->trial->ranks_a_process != index ||
        (frame.kind == FC_FRAME_LETTERS && !post_letters(hub, frame, payload))) {
        process->wire->breakage = "it sent a damaged message";
    } else if (frame.kind == FC_FRAME_BEAT) {
        g_free(process->state);
        process->state = g_strndup(payload, (gsize)frame.bytes);
    } else if (frame.kind == FC_FRAME_FAILED) {
        hub->may_be_echo |= !hub->failure;
        fc_set_error(blame(hub), frame.detail == FC_ERROR_INPUT ? FC_ERROR_INPUT : FC_ERROR_RUN,
                     FC_COMMAND_LINE, "rank %d: %.*s", frame.rank, frame.bytes, (const char *)payload);
    } else if (frame.kind == FC_FRAME_DONE) {
        hub->done += !process->is_done;
        process->is_done = true;
    } else if (frame.kind != FC_FRAME_LETTERS && !hub->failure) {
        fc_tally_add(&hub->tally, frame, payload, &hub->failure);
    }
}

static void hear(FcHub *hub, int32_t index)
{
    FcWire *wire = hub->processes[index].wire;
    fc_wire_pump(wire);
    FcFrame frame;
    for (const void *payload; (payload = fc_wire_next(wire, &frame));)
        take_frame(hub, index, frame, payload);
    if (wire->breakage && (!hub->failure || hub->may_be_echo)) {
        hub->may_be_echo = false;
        hub->lost = index;
        g_clear_error(&hub->failure);
        fc_fail_run(&hub->failure, "rank %d was lost in mid-run: %s", first_rank(hub, index), wire->breakage);
    }
}

static void serve(FcHub *hub, GArray *polls, double seconds)
{
    g_array_set_size(polls, 0);
    for (int32_t i = 0; i < hub->process_count; i++)
        if (hub->processes[i].wire)
            fc_wire_add_poll(hub->processes[i].wire, polls);
        else
            fc_polls_add(polls, -1, 0);
    if (hub->door)
        fc_door_add_polls(hub->door, polls);
    if (fc_polls_wait(polls, seconds) == 0)
        return;
    for (int32_t i = 0; i < hub->process_count; i++)
        if (hub->processes[i].wire && FC_ITEMS(polls, struct pollfd)[i].revents)
            hear(hub, i);
    answer_door(hub);
}

static void blame_standstill(FcHub *hub)
{
    const bool is_joining = hub->joined < hub->process_count;
    g_autoptr(GString) list = g_string_new(NULL);
    for (int32_t i = 0, named = 0; i < hub->process_count && named <= MAX_NAMED_RANKS; i++) {
        const Process *process = &hub->processes[i];
        if (is_joining ? process->wire != NULL : !process->state || !*process->state)
            continue;
        g_string_append(list, named ? ", " : "");
        if (named++ == MAX_NAMED_RANKS)
            g_string_append(list, "and more");
        else if (is_joining)
            g_string_append_printf(list, "rank %d", first_rank(hub, i));
        else
            g_string_append(list, process->state);
    }
    if (is_joining)
        fc_fail_run(blame(hub), "%s did not join within %.3g s; %s", list->str, hub->still_s,
                    hub->has_seen_wrong_key
                        ? "a caller was refused for its job key, so give every rank the same secret in "
                          "FABRICAST_JOB_KEY"
                        : "check that it started and can reach MASTER_ADDR, or raise --timeout");
    else
        fc_fail_run(blame(hub), "nothing has moved for %.3g s: %s; check their links, or raise --timeout",
                    hub->still_s, list->str);
}

static void beat(FcHub *hub, double passed_s)
{
    const double timeout_s = hub->trial->timeout_s;
    for (int32_t i = 0; i < hub->process_count; i++) {
        FcWire *wire = hub->processes[i].wire;
        if (!wire)
            continue;
        fc_wire_send(wire, (FcFrame){.kind = FC_FRAME_BEAT}, NULL);
        if ((wire->silent_s += passed_s) > FC_SILENCE_SHARE * timeout_s)
            fc_fail_run(blame(hub), "rank %d has been silent for %.3g s: it is stopped, or its link is down",
                        first_rank(hub, i), wire->silent_s);
    }
    if ((hub->still_s += passed_s) > FC_STALL_SHARE * timeout_s)
        blame_standstill(hub);
}

static void announce_end(const FcHub *hub, const GError *failure)
{
    for (int32_t i = 0; i < hub->process_count; i++) {
        FcWire *wire = hub->processes[i].wire;
        if (wire && failure)
            fc_wire_send_text(wire, FC_FRAME_FAILED, 0, failure->code, failure->message);
        else if (wire)
            fc_wire_send(wire, (FcFrame){FC_FRAME_DONE, 0, 0, sizeof(int64_t)}, &hub->tally.wrong);
    }
}

bool fc_hub_run(FcHub *hub, int64_t *wrong, GError **error)
{
    g_autoptr(GArray) polls = FC_ARRAY_OF(struct pollfd);
    FcPulse pulse = fc_pulse_start(hub->trial->timeout_s);
    while (!hub->failure && hub->done < hub->process_count) {
        serve(hub, polls, fc_pulse_left_s(&pulse));
        const double passed_s = fc_pulse_take(&pulse);
        if (passed_s > 0)
            beat(hub, passed_s);
    }
    if (hub->tally.cases_done < hub->trial->case_count)
        fc_fail_run(blame(hub), "the ranks ended before they had run every size");
    /* Processes that are still to come wait a little longer, so that they too hear the reason. */
    const double end_s = fc_now_s() + (hub->door ? MIN(FC_GRACE_SHARE * hub->trial->timeout_s, 1) : ECHO_S);
    while (hub->failure && (hub->may_be_echo || hub->door) && fc_now_s() < end_s)
        serve(hub, polls, end_s - fc_now_s());
    announce_end(hub, hub->failure);
    *wrong = hub->tally.wrong;
    if (!hub->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&hub->failure));
    return false;
}
