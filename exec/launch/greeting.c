#include "exec/launch/greeting.h"

#include <errno.h>

#include "base/random.h"
#include "exec/launch/wire.h"
#include "schedules/patterns/listed.h"

/* The number changes with anything that ranks send each other. */
static const char magic[16] = "fabricast run 1";

typedef struct {
    char magic[16];
    int32_t verdict;
    FcDigest salt;
    FcDigest proof;
} Answer;

static void add_numbers(GChecksum *sum, const int64_t *numbers, size_t count)
{
    g_checksum_update(sum, (const guchar *)numbers, (gssize)(count * sizeof *numbers));
}

#define ADD(sum, ...)                                                                                          \
    add_numbers(sum, (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* Lanes of a large job share long tables, so those are folded with a cheap hash. */
static int64_t fold_lane(const FcLane *lane)
{
    uint64_t hash = g_str_hash(lane->pattern->name);
    for (int32_t i = 0; i < lane->size; i++) {
        hash = fc_mix(hash, (uint64_t)lane->ranks[i] << 8 | (uint8_t)(lane->nics ? lane->nics[i] : 0));
        hash = lane->shape ? fc_mix(hash, (uint64_t)lane->shape->parents[i]) : hash;
    }
    for (int32_t i = 0; lane->blocks && i < lane->owners * lane->blocks_per_owner; i++)
        hash = fc_mix(hash, (uint64_t)lane->blocks[i]);
    return (int64_t)hash;
}

static void add_taps(GChecksum *sum, const FcOperand *taps, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        ADD(sum, taps[i].place, taps[i].peer, taps[i].shift);
}

static void add_listing(GChecksum *sum, const FcListing *listing)
{
    for (const FcListedWorker *worker = listing->workers; worker < listing->workers + listing->worker_count;
         worker++) {
        ADD(sum, worker->rank, worker->channel, worker->step_count);
        for (const FcListedStep *step = worker->steps; step < worker->steps + worker->step_count; step++) {
            ADD(sum, step->count, step->in_count, step->out_count, step->after_worker, step->after_step);
            add_taps(sum, step->ins, step->in_count);
            add_taps(sum, step->outs, step->out_count);
        }
    }
}

static void add_layout(GChecksum *sum, const FcLayout *layout)
{
    ADD(sum, layout->collective, layout->root, layout->splits, layout->is_only_out_of_place,
        FC_LEN(layout->channels));
    if (layout->listing)
        add_listing(sum, layout->listing);
    for (int32_t channel = 0; channel < FC_LEN(layout->channels); channel++) {
        const FcChannel *lanes = fc_layout_channel(layout, channel);
        for (int32_t i = 0; i < FC_LEN(lanes->lanes); i++) {
            const FcLane *lane = fc_channel_lane(lanes, i);
            ADD(sum, lane->operation, lane->source, lane->target, lane->part, lane->parts, lane->owners,
                lane->distance, lane->phase, lane->stage, fold_lane(lane));
        }
    }
}

static void add_job(GChecksum *sum, const FcJob *job)
{
    ADD(sum, job->rank_count, job->cluster->qps, job->cluster->net);
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        const FcNodeType *type = fc_job_type(job, rank);
        const int32_t gpu = job->ranks[rank].gpu;
        ADD(sum, job->ranks[rank].node, job->ranks[rank].island, gpu, type->nic_count);
        for (int32_t nic = 0; nic < type->nic_count; nic++)
            ADD(sum, type->nics[nic].is_usable, fc_job_reach(job, rank, nic, true).type,
                fc_type_to_nic(type, gpu, nic)->is_staged);
        for (int32_t peer = 0; peer < type->gpu_count; peer++)
            ADD(sum, fc_type_between(type, gpu, peer)->is_staged);
    }
}

FcDigest fc_trial_digest(const FcTrial *trial)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GHashTable) layouts = g_hash_table_new(NULL, NULL);
    ADD(sum, trial->case_count, trial->warm_up_calls, trial->timed_calls, trial->checked_calls,
        trial->ranks_a_process, trial->device, trial->transport, trial->wants_deliveries);
    add_job(sum, trial->job);
    for (int32_t i = 0; i < trial->case_count; i++) {
        const FcCase *item = &trial->cases[i];
        const FcSchedule *schedule = &item->schedule;
        ADD(sum, item->element, item->operation, item->recipe.algorithm, item->recipe.order,
            schedule->block_bytes, schedule->channels, schedule->thread_blocks, schedule->protocol,
            schedule->chunk_bytes, schedule->slices, schedule->fifo_depth);
        if (g_hash_table_add(layouts, (gpointer)schedule->layout))
            add_layout(sum, schedule->layout);
    }
    FcDigest digest;
    g_checksum_get_digest(sum, digest.bytes, &(gsize){sizeof digest.bytes});
    return digest;
}

/* Takes the same time wherever they differ. */
bool fc_digest_equal(const FcDigest *one, const FcDigest *other)
{
    int32_t difference = 0;
    for (size_t i = 0; i < sizeof one->bytes; i++)
        difference |= one->bytes[i] ^ other->bytes[i];
    return difference == 0;
}

static FcDigest sign(const FcLaunchPlace *place, const FcDigest *challenge, const void *text, size_t bytes)
{
    g_autoptr(GHmac) mac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)place->key, strlen(place->key));
    g_hmac_update(mac, (const guchar *)place->job, (gssize)strlen(place->job) + 1);
    g_hmac_update(mac, challenge->bytes, sizeof challenge->bytes);
    g_hmac_update(mac, text, (gssize)bytes);
    FcDigest digest;
    g_hmac_get_digest(mac, digest.bytes, &(gsize){sizeof digest.bytes});
    return digest;
}

FcGreetingVerdict fc_greeting_judge(const FcGreeting *greeting, const FcDigest *challenge,
                                    const FcLaunchPlace *place, const FcDigest *trial)
{
    const FcDigest proof = sign(place, challenge, greeting, offsetof(FcGreeting, proof));
    if (memcmp(greeting->magic, magic, sizeof magic) != 0)
        return FC_GREETING_STRAY;
    if (!fc_digest_equal(&greeting->proof, &proof))
        return FC_GREETING_WRONG_KEY;
    if (greeting->process < 0 || greeting->process >= place->processes)
        return FC_GREETING_RANK_TAKEN;
    return greeting->processes == place->processes && fc_digest_equal(&greeting->trial, trial)
               ? FC_GREETING_WELCOME
               : FC_GREETING_OTHER_TRIAL;
}

void fc_greeting_answer(int descriptor, const FcGreeting *greeting, FcGreetingVerdict verdict,
                        const FcLaunchPlace *place, const FcDigest *salt)
{
    Answer answer = {.verdict = (int32_t)verdict};
    memcpy(answer.magic, magic, sizeof magic);
    if (verdict >= FC_GREETING_OTHER_TRIAL) {
        answer.salt = *salt;
        answer.proof = sign(place, &greeting->challenge, &answer, offsetof(Answer, proof));
    }
    if (verdict != FC_GREETING_STRAY)
        (void)send(descriptor, &answer, sizeof answer, MSG_NOSIGNAL);
}

/* 0, or why the bytes did not come in time. */
static int receive(int descriptor, void *data, size_t bytes, double deadline_s)
{
    g_autoptr(GArray) polls = FC_ARRAY_OF(struct pollfd);
    fc_polls_add(polls, descriptor, POLLIN);
    for (size_t held = 0; held < bytes;) {
        if (fc_polls_wait(polls, deadline_s - fc_now_s()) == 0 && fc_now_s() >= deadline_s)
            return ETIMEDOUT;
        const ssize_t got = recv(descriptor, (char *)data + held, bytes - held, 0);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            return got == 0 ? ECONNRESET : errno;
        held += (size_t)MAX(got, 0);
    }
    return 0;
}

static int converse(int descriptor, const FcLaunchPlace *place, FcGreeting *greeting, Answer *answer,
                    double deadline_s)
{
    /* While nobody listens, the kernel may give a socket the very port that it calls, and join it to itself. */
    const FcAddress own = fc_socket_own_address(descriptor);
    const FcAddress peer = fc_socket_peer_address(descriptor);
    FcDigest challenge;
    const int problem = memcmp(&own.v4, &peer.v4, sizeof own.v4) == 0
                            ? ECONNREFUSED
                            : receive(descriptor, &challenge, sizeof challenge, deadline_s);
    if (problem)
        return problem;
    greeting->proof = sign(place, &challenge, greeting, offsetof(FcGreeting, proof));
    (void)send(descriptor, greeting, sizeof *greeting, MSG_NOSIGNAL);
    return receive(descriptor, answer, sizeof *answer, deadline_s);
}

static bool check_answer(const Answer *answer, const FcGreeting *greeting, const FcLaunchPlace *place,
                         int32_t rank, FcAddress hub, GError **error)
{
    const FcDigest proof = sign(place, &greeting->challenge, answer, offsetof(Answer, proof));
    if (memcmp(answer->magic, magic, sizeof magic) != 0)
        return fc_fail_run(error, "rank %d: %s is held by another program or release; set another MASTER_PORT",
                           rank, fc_address_text(hub).text);
    if (answer->verdict == FC_GREETING_RANK_TAKEN)
        return fc_fail_run(error, "rank %d: the job at %s has no such rank free; check RANK and WORLD_SIZE",
                           rank, fc_address_text(hub).text);
    return fc_digest_equal(&answer->proof, &proof) ||
           fc_fail_run(error,
                       "rank %d: the job at %s has another job key; unless the ranks share a home folder, give "
                       "them all the same secret in FABRICAST_JOB_KEY; and give "
                       "each job its own MASTER_PORT",
                       rank, fc_address_text(hub).text);
}

int fc_greet(const FcTrial *trial, const FcLaunchPlace *place, FcAddress hub, FcDigest *token, GError **error)
{
    const int32_t rank = place->process * trial->ranks_a_process;
    const double deadline_s = fc_now_s() + FC_STALL_SHARE * trial->timeout_s;
    FcGreeting greeting = {
        .process = place->process, .processes = place->processes, .trial = fc_trial_digest(trial)};
    memcpy(greeting.magic, magic, sizeof magic);
    fc_random_secret(&greeting.challenge, sizeof greeting.challenge);
    for (gulong pause_us = 2000;; pause_us = MIN(2 * pause_us, 50000)) {
        Answer answer = {0};
        int descriptor = fc_socket_connect(hub, NULL);
        const int problem =
            descriptor < 0 ? errno : converse(descriptor, place, &greeting, &answer, deadline_s);
        if (!problem && check_answer(&answer, &greeting, place, rank, hub, error)) {
            *token = sign(place, &answer.salt, "", 0);
            return descriptor;
        }
        fc_close(&descriptor);
        if (!problem)
            return -1;
        if (fc_now_s() + 1e-6 * (double)pause_us >= deadline_s) {
            fc_fail_run(error,
                        "rank %d: rank 0 does not answer at %s: %s; check MASTER_ADDR, or raise --timeout",
                        rank, fc_address_text(hub).text, g_strerror(problem));
            return -1;
        }
        g_usleep(pause_us);
    }
}
