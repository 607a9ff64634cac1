#include "exec/launch/job_key.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "exec/launch/socket.h"

#define OR_SET_THE_VARIABLE "give every rank the same secret in " FC_JOB_KEY_VARIABLE

enum {
    MAX_KEY_BYTES = 1024
};

/* The file gets its name only once it is complete. link, unlike rename, leaves a faster process's key in
 * place. */
static bool create(const char *path, GError **error)
{
    uint8_t secret[FC_SECRET_BYTES];
    fc_random_secret(secret, sizeof secret);
    g_autofree char *key = g_base64_encode(secret, sizeof secret);
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    int descriptor = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    const bool is_made = descriptor >= 0 && dprintf(descriptor, "%s\n", key) > 0 && fsync(descriptor) == 0 &&
                         (link(draft, path) == 0 || errno == EEXIST);
    const int problem = errno;
    if (descriptor >= 0)
        (void)unlink(draft);
    fc_close(&descriptor);
    return is_made ||
           fc_fail_at(error, fc_origin(path, 0),
                      "a job that listens beyond loopback needs a key, and this file for it cannot be made: "
                      "%s; " OR_SET_THE_VARIABLE,
                      g_strerror(problem));
}

static char *read_key(int descriptor, FcOrigin origin, GError **error)
{
    struct stat status;
    char text[MAX_KEY_BYTES + 1] = "";
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        fc_fail_at(error, origin, "the job key cannot be read: %s; " OR_SET_THE_VARIABLE, g_strerror(errno));
    else if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
        fc_fail_at(
            error, origin,
            "the job key is open to other users; delete the file to get a new one, or " OR_SET_THE_VARIABLE);
    else if (read(descriptor, text, MAX_KEY_BYTES) <= 0 || !*g_strstrip(text))
        fc_fail_at(error, origin, "this holds no job key; delete it to get a new one, or " OR_SET_THE_VARIABLE);
    else
        return g_strdup(text);
    return NULL;
}

char *fc_job_key_from_home(const char *home, GError **error)
{
    g_autofree char *path = g_build_filename(home, FC_JOB_KEY_FILE, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !create(path, error))
        return NULL;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char *key = read_key(descriptor, fc_origin(path, 0), error);
    fc_close(&descriptor);
    return key;
}
