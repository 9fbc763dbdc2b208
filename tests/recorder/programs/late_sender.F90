! Rank 1 waits for rank 0 three times. BINDING picks mpif.h (1), use mpi (2) or use mpi_f08 (3).
program late
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
  interface
    subroutine usleep(length) bind(c)
      integer, value :: length
    end subroutine
  end interface
  integer :: rank, error, step, item

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  do step = 1, 3
    if (rank == 0) then
      call usleep(50000)
      call MPI_Send(step, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, error)
    else
      call MPI_Recv(item, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! @receive
    end if
  end do
  call MPI_Finalize(error)
end program
