! Rank 0 sleeps, and rank 1 waits for it in MPI. Then each has a region in a module.
module field
contains
  subroutine relax(total)
    real(8) :: total
    integer :: i
    !$omp parallel do reduction(+:total) ! relax
    do i = 1, 20000000
      total = total + sqrt(dble(i))
    end do
  end subroutine
end module

program ranks
  use field
  include 'mpif.h'
  integer :: rank, failure
  real(8) :: total = 0
  call mpi_init(failure)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, failure)
  if (rank == 0) call execute_command_line('sleep 0.4')
  call mpi_bcast(total, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, failure)
  call relax(total)
  print *, total
  call mpi_finalize(failure)
end program
