#include "exec/launch/listener.h"

#include <errno.h>

enum {
    MAX_CLIENTS = 256,
    MAX_REQUEST_BYTES = 256
};

typedef struct {
    int descriptor;
    size_t bytes;
    uint8_t challenge[FC_SECRET_BYTES];
    uint8_t request[MAX_REQUEST_BYTES];
} Client;

struct FcListener {
    int descriptor;
    size_t request_bytes;
    bool sends_challenge;
    GArray *clients; /* oldest first */
};

static void client_clear(gpointer client)
{
    fc_close(&((Client *)client)->descriptor);
}

FcListener *fc_listener_new(FcAddress address, size_t request_bytes, bool sends_challenge)
{
    g_assert(request_bytes <= MAX_REQUEST_BYTES);
    const int descriptor = fc_socket_listen(address);
    if (descriptor < 0)
        return NULL;
    FcListener *listener = g_new(FcListener, 1);
    *listener = (FcListener){descriptor, request_bytes, sends_challenge, FC_ARRAY_OF(Client)};
    g_array_set_clear_func(listener->clients, client_clear);
    return listener;
}

void fc_listener_free(FcListener *listener)
{
    if (!listener)
        return;
    fc_close(&listener->descriptor);
    g_array_unref(listener->clients);
    g_free(listener);
}

int32_t fc_listener_port(const FcListener *listener)
{
    return fc_address_port(fc_socket_own_address(listener->descriptor));
}

void fc_listener_add_polls(const FcListener *listener, GArray *polls)
{
    fc_polls_add(polls, listener->descriptor, POLLIN);
    for (int32_t i = 0; i < FC_LEN(listener->clients); i++)
        fc_polls_add(polls, FC_ITEMS(listener->clients, Client)[i].descriptor, POLLIN);
}

/* When the list is full, the oldest client is dropped. */
static bool accept_client(FcListener *listener)
{
    Client client = {.descriptor = accept4(listener->descriptor, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (client.descriptor < 0)
        return false;
    if (listener->sends_challenge) {
        fc_random_secret(client.challenge, sizeof client.challenge);
        (void)send(client.descriptor, client.challenge, sizeof client.challenge, MSG_NOSIGNAL);
    }
    if (FC_LEN(listener->clients) == MAX_CLIENTS)
        g_array_remove_index(listener->clients, 0);
    g_array_append_val(listener->clients, client);
    return true;
}

/* Returns the client's descriptor if its request is now complete, or -1. */
static int read_request(FcListener *listener, int32_t index, void *request, uint8_t *challenge)
{
    Client *client = &FC_ITEMS(listener->clients, Client)[index];
    const ssize_t got =
        recv(client->descriptor, client->request + client->bytes, listener->request_bytes - client->bytes, 0);
    const bool is_gone = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
    int descriptor = -1;
    client->bytes += (size_t)MAX(got, 0);
    if (client->bytes == listener->request_bytes) {
        memcpy(request, client->request, client->bytes);
        if (challenge)
            memcpy(challenge, client->challenge, sizeof client->challenge);
        descriptor = client->descriptor;
        client->descriptor = -1;
    }
    if (is_gone || descriptor >= 0)
        g_array_remove_index(listener->clients, (guint)index);
    return descriptor;
}

int fc_listener_next(FcListener *listener, void *request, uint8_t challenge[FC_SECRET_BYTES])
{
    int descriptor = -1;
    for (int32_t i = FC_LEN(listener->clients) - 1; i >= 0 && descriptor < 0; i--)
        descriptor = read_request(listener, i, request, challenge);
    for (int32_t i = 0; i < MAX_CLIENTS / 2 && descriptor < 0 && accept_client(listener); i++)
        descriptor = read_request(listener, FC_LEN(listener->clients) - 1, request, challenge);
    return descriptor;
}
