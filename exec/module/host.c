#include "exec/module/host.h"

#include <pthread.h>

const FcHostFunctions *fc_host;

/* The ranks of one process all open the module at once. */
const FcModule *fabricast_module_open(const FcHostFunctions *host)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!fc_host)
        fc_host = host;
    pthread_mutex_unlock(&lock);
    return fc_host == host ? &fc_module : NULL;
}

/* This lets a module use fc_fail and fc_fail_run. The error itself is made by the host. */
void fc_set_error(GError **error, FcErrorCode code, FcOrigin origin, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fc_host->set_error(error, code, origin, "%s", text);
}
