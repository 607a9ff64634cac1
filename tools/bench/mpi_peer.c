/* Open MPI's all-reduce of 64 MiB of floats, timed as `fabricast run` times its own. Prints microseconds. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    BYTES = 64 << 20,
    COUNT = BYTES / sizeof(float),
    WARM_UP_CALLS = 5,
    TIMED_CALLS = 20,
};

/* On huge pages, as ours are. */
static float *new_buffer(float value)
{
    float *buffer = aligned_alloc(2 << 20, BYTES);
    if (!buffer)
        abort();
    (void)madvise(buffer, BYTES, MADV_HUGEPAGE);
    for (int32_t i = 0; i < COUNT; i++)
        buffer[i] = value;
    return buffer;
}

int main(int count, char **words)
{
    int rank = 0;
    int ranks = 0;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    float *input = new_buffer(1);
    float *output = new_buffer(0);
    double start_s = 0;
    for (int32_t call = -WARM_UP_CALLS; call < TIMED_CALLS; call++) {
        start_s = call == 0 ? MPI_Wtime() : start_s;
        MPI_Allreduce(input, output, COUNT, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
    double mean_us = 1e6 * (MPI_Wtime() - start_s) / TIMED_CALLS / ranks;
    MPI_Allreduce(MPI_IN_PLACE, &mean_us, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.2f\n", mean_us);
    const int status = output[COUNT - 1] == (float)ranks ? EXIT_SUCCESS : EXIT_FAILURE;
    free(input);
    free(output);
    MPI_Finalize();
    return status;
}
