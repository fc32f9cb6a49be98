! A program that replaces some of MPI's routines, and reaches the library through their PMPI_ names.
#include "interface.h"
#include "checks.inc"

#ifdef USE_F08
subroutine MPI_Isend_f08ts(buf, count, datatype, dest, tag, comm, request, ierror)
    use mpi_f08, replaced => MPI_Isend_f08ts
    implicit none
    type(*), dimension(..), intent(in), asynchronous :: buf
    integer, intent(in) :: count, dest, tag
    type(MPI_Datatype), intent(in) :: datatype
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    call PMPI_Isend(buf, count, datatype, dest, tag + size(buf), comm, request, ierror)
end subroutine

subroutine MPI_Comm_test_inter_f08(comm, flag, ierror)
    use mpi_f08, replaced => MPI_Comm_test_inter_f08
    implicit none
    type(MPI_Comm), intent(in) :: comm
    logical, intent(out) :: flag
    integer, optional, intent(out) :: ierror
    call PMPI_Comm_test_inter(comm, flag, ierror)
    flag = .not. flag
end subroutine
#else
subroutine MPI_Isend(buf, count, datatype, dest, tag, comm, request, ierror)
    implicit none
    integer :: buf(*), count, datatype, dest, tag, comm, request, ierror
    call PMPI_Isend(buf, count, datatype, dest, tag + count, comm, request, ierror)
end subroutine

subroutine MPI_Comm_test_inter(comm, flag, ierror)
    implicit none
    integer :: comm, ierror
    logical :: flag
    call PMPI_Comm_test_inter(comm, flag, ierror)
    flag = .not. flag
end subroutine
#endif

program profiled
    use checks
    implicit none
    integer, asynchronous :: x(4)
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer :: got(2), round, counter
#ifdef USE_F08
    asynchronous :: counter
#endif
    logical :: flag
    call MPI_Init(e)
    call find_ranks
    call MPI_Comm_test_inter(world, flag, e); CHECK(flag)
#ifdef USE_F08
    x = [1, 2, 3, 4]
    call MPI_Isend(x(2::2), 2, ints, peer, 10, world, request, e)
#else
    x = [2, 4, 0, 0]
    call MPI_Isend(x, 2, ints, peer, 10, world, request, e)
#endif
    call MPI_Recv(got, 2, ints, peer, MPI_ANY_TAG, world, status, e); CHECK(FIELD(status, MPI_TAG) == 12 .and. all(got == [2, 4]))
    call MPI_Wait(request, status, e)

#ifndef MPIF_H
    ! The optimiser keeps the stores to a buffer that only a persistent request reads.
    counter = 0
    call MPI_Send_init(buf=counter, count=1, datatype=ints, dest=peer, tag=1, comm=world, request=request, ierror=e)
    do round = 1, 3
        counter = round
        call MPI_Start(request, e)
        call MPI_Recv(got, 1, ints, peer, 1, world, status, e); CHECK(got(1) == round)
        call MPI_Wait(request, status, e)
    end do
#endif
    call conclude
end program
