/* Both ends of the greeting by which a process joins a job. Its own source is compiled in, to sign the input:
 * no mutation would get past the proof. */
#define fc_trial_digest fuzzed_trial_digest
#define fc_digest_equal fuzzed_digest_equal
#define fc_greeting_judge fuzzed_greeting_judge
#define fc_greeting_answer fuzzed_greeting_answer
#define fc_greet fuzzed_greet
#include "exec/launch/greeting.c" /* NOLINT(bugprone-suspicious-include) */

#include "tests/fuzz/fuzz.h"

bool feed_greeting(const char *path, G_GNUC_UNUSED const void *argument, G_GNUC_UNUSED FcWarnings *warnings,
                   GError **error)
{
    const FcLaunchPlace place = {.processes = 4, .key = "key"};
    const FcDigest zeros = {{0}};
    struct {
        uint32_t mends; /* a bit each for the magic and the proof */
        FcGreeting greeting;
        Answer answer;
    } sent = {0};
    g_autofree char *bytes = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &bytes, &length, NULL))
        g_error("the input cannot be read");
    memcpy(&sent, bytes, MIN(length, sizeof sent));
    if (sent.mends & 1) {
        memcpy(sent.greeting.magic, magic, sizeof magic);
        memcpy(sent.answer.magic, magic, sizeof magic);
    }
    if (sent.mends & 2) {
        sent.greeting.proof = sign(&place, &zeros, &sent.greeting, offsetof(FcGreeting, proof));
        sent.answer.proof = sign(&place, &sent.greeting.challenge, &sent.answer, offsetof(Answer, proof));
    }
    const FcGreetingVerdict verdict = fc_greeting_judge(&sent.greeting, &zeros, &place, &zeros);
    if (verdict >= FC_GREETING_OTHER_TRIAL && (uint32_t)sent.greeting.process >= (uint32_t)place.processes)
        g_error("a process outside the job was taken for one of it");
    return check_answer(&sent.answer, &sent.greeting, &place, 1, (FcAddress){0}, NULL) ||
           fc_fail(error, "the answer is refused; send another");
}
