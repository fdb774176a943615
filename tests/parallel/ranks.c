/* ranks.c: rank 1 has three times the work, in OpenMP's threads. The others wait for it in MPI, which calls
 * the program back. */
#include "tests/parallel/openmp.h"

#if __has_include(<mpi.h>)
#include <mpi.h>

DISTINCT static void solve(int ms)
{
    SPIN_MS(ms);
}

DISTINCT static void combine(void *from, void *to, int *count, MPI_Datatype *type)
{
    (void)from, (void)to, (void)count, (void)type;
    SPIN_MS(5);
}

int main(void)
{
    int level, rank, sum = 0;
    MPI_Op operation;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op_create(combine, 1, &operation);
    for (int step = 0; step < 5; step++) {
#pragma omp parallel
        solve(rank == 1 ? 45 : 15);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, operation, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
#endif
