/* Usage: steps MILLIONS. Does that many million steps in solve(), and a fixed number in prepare(). With MPI
 * it does so in each rank, three times over in rank 2, and then waits for the others. */
#include "tests/subject.h"

#ifdef WITH_MPI
#include <mpi.h>
#endif

#define STEPS(count)                                               \
    for (unsigned long left = (count), state = 1; left; left--) {  \
        state = state * 6364136223846793005 + 1442695040888963407; \
        USE(state);                                                \
    }

DISTINCT static void prepare(void){ STEPS(20000000) }

DISTINCT static void solve(long millions)
{
    STEPS(millions * 1000000)
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    int rank = 0;
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
    prepare();
    solve(atol(argv[1]) * (rank == 2 ? 3 : 1));
#ifdef WITH_MPI
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
#endif
    return 0;
}
