#include "exec/lending.h"

#include <errno.h>
#include <sys/un.h>
#include <unistd.h>

typedef struct {
    FcDigest token;
    int32_t lender;
} Label;

/* A message with room for one descriptor. It points into itself. */
typedef struct {
    Label label;
    struct iovec part;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} Packet;

static void packet_init(Packet *packet)
{
    *packet = (Packet){.part = {&packet->label, sizeof packet->label},
                       .header = {.msg_iov = &packet->part,
                                  .msg_iovlen = 1,
                                  .msg_control = packet->control,
                                  .msg_controllen = sizeof packet->control}};
}

/* Anyone can list these names, so they must not give the token away. */
static struct sockaddr_un mailbox_of(const FcRunner *runner, int32_t rank)
{
    const FcDigest *token = &runner->member->token;
    g_autofree char *name = g_compute_hmac_for_data(G_CHECKSUM_SHA256, token->bytes, sizeof token->bytes,
                                                    (const guchar *)&rank, sizeof rank);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "fabricast-%s", name);
    return address;
}

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

bool fc_mailbox_open(FcRunner *runner, GError **error)
{
    const struct sockaddr_un address = mailbox_of(runner, runner->rank);
    runner->mailbox = open_socket();
    return (runner->mailbox >= 0 &&
            bind(runner->mailbox, (const struct sockaddr *)&address, sizeof address) == 0 &&
            listen(runner->mailbox, SOMAXCONN) == 0) ||
           fc_fail_run(error, "cannot open a local socket: %s", g_strerror(errno));
}

/* The packet waits in the borrower's backlog. */
static bool post(const FcRunner *runner, int32_t borrower, int descriptor, GError **error)
{
    const struct sockaddr_un address = mailbox_of(runner, borrower);
    Packet packet;
    packet_init(&packet);
    packet.label = (Label){runner->member->token, runner->rank};
    struct cmsghdr *control = (struct cmsghdr *)(void *)packet.control;
    *control =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
    int line = open_socket();
    const bool ok = line >= 0 && connect(line, (const struct sockaddr *)&address, sizeof address) == 0 &&
                    sendmsg(line, &packet.header, MSG_NOSIGNAL) >= 0;
    fc_close(&line);
    return ok || fc_fail_run(error, "cannot share memory with rank %d: %s%s", borrower, g_strerror(errno),
                             errno == EMFILE || errno == ETOOMANYREFS ? "; raise `ulimit -n`" : "");
}

/* Takes one packet out of the mailbox, and returns its descriptor, or -1 if it is a stranger's. */
static int open_packet(const FcRunner *runner, int line, int32_t *lender)
{
    Packet packet;
    packet_init(&packet);
    int descriptor = -1;
    const ssize_t got = recvmsg(line, &packet.header, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *control = got > 0 ? CMSG_FIRSTHDR(&packet.header) : NULL;
    if (control && control->cmsg_type == SCM_RIGHTS)
        memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
    if (got != sizeof packet.label || !fc_digest_equal(&packet.label.token, &runner->member->token))
        fc_close(&descriptor);
    *lender = packet.label.lender;
    return descriptor;
}

/* The exchange was a barrier, so all of this round's packets lie ahead of the next round's. */
static bool collect(const FcRunner *runner, GArray *loans, int32_t awaited, GError **error)
{
    while (awaited > 0) {
        int line = accept4(runner->mailbox, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (line < 0)
            return fc_fail_run(error, "cannot receive a peer's memory: %s; raise `ulimit -n`",
                               g_strerror(errno));
        int32_t lender = FC_NONE;
        int descriptor = open_packet(runner, line, &lender);
        fc_close(&line);
        for (int32_t i = 0; i < FC_LEN(loans) && descriptor >= 0; i++) {
            FcLoan *loan = &FC_ITEMS(loans, FcLoan)[i];
            if (loan->rank == lender && loan->descriptor < 0) {
                loan->descriptor = descriptor;
                descriptor = -1;
                awaited--;
            }
        }
        fc_close(&descriptor);
    }
    return true;
}

static void loan_clear(gpointer loan)
{
    fc_close(&((FcLoan *)loan)->descriptor);
}

GArray *fc_lend(FcRunner *runner, FcLoan loan, const bool *borrowers, GError **error)
{
    g_autoptr(GArray) loans = FC_ARRAY_OF(FcLoan);
    for (int32_t rank = 0; rank < runner->trial->job->rank_count; rank++) {
        if (!borrowers[rank] || rank == runner->rank)
            continue;
        FcLoan letter = loan;
        letter.rank = rank;
        if (fc_runner_is_same_process(runner, rank) || !fc_runner_is_same_machine(runner, rank))
            letter.descriptor = -1;
        if (letter.descriptor >= 0 && !post(runner, rank, letter.descriptor, error))
            return NULL;
        g_array_append_val(loans, letter);
    }
    if (!fc_member_exchange(runner->member, loans, error))
        return NULL;
    int32_t awaited = 0;
    for (int32_t i = 0; i < FC_LEN(loans); i++) {
        awaited += FC_ITEMS(loans, FcLoan)[i].descriptor >= 0;
        FC_ITEMS(loans, FcLoan)[i].descriptor = -1;
    }
    g_array_set_clear_func(loans, loan_clear);
    return collect(runner, loans, awaited, error) ? g_steal_pointer(&loans) : NULL;
}
