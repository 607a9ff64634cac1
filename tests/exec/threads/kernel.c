/* The CUDA kernel's own source, built for host threads. */
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/exec/threads/primitives.h"

#include "exec/cuda/kernel.h"

_Thread_local Thread this_thread;

/* Hundreds of threads may be waiting, on two cores. */
void fc_pause(void)
{
    static _Thread_local uint32_t pauses;
    if (++pauses % 4 == 0)
        usleep(200);
    else
        sched_yield();
}

/* Stops at what multimem has no instruction for. */
FcVector fc_load_reduced(const char *address, FcElement element, FcOperator operation)
{
    char *copies[MAX_COPIES];
    const int32_t count = multicast_copies(address, copies);
    if (count == 0 || operation == FC_PRODUCT || (operation != FC_SUM && element >= FC_FLOAT))
        abort();
    FcVector result = fc_load_slot(copies[0]);
    for (int32_t i = 1; i < count; i++)
        result = combine(element, operation, result, fc_load_slot(copies[i]));
    return result;
}
