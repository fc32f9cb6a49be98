! ULFM's routines, under the names and in the modules that Open MPI gives them. No rank fails here.
#include "interface.h"
#include "checks.inc"

program ulfm
    use checks
#if defined(USE_F08)
    use mpi_f08_ext
#elif defined(USE_MPI)
    use mpi_ext
#endif
    implicit none
#ifdef MPIF_H
    include 'mpif-ext.h'
#endif
    HANDLE(MPI_Comm) :: first, second
    HANDLE(MPI_Group) :: group
    HANDLE(MPI_Request) :: request
    integer, volatile :: flag
    integer :: count
    integer(A) :: value
    logical :: holds

    call MPI_Init(e)
    call find_ranks
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN, e)
    call MPI_Comm_get_attr(world, MPI_FT, value, holds, e)
    CHECK(holds .and. value == 0)
    flag = 5 + me
    call MPIX_Comm_agree(world, flag, e)
    CHECK(flag == 4)
    flag = 3 + 3 * me
    call MPIX_Comm_iagree(world, flag, request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    CHECK(flag == 2)
    call MPIX_Comm_get_failed(world, group, e)
    CHECK(group == MPI_GROUP_EMPTY)
    call MPIX_Comm_ack_failed(world, 2, count, e)
    CHECK(count == 0)
    call MPIX_Comm_failure_ack(world, e)
    call MPIX_Comm_failure_get_acked(world, group, e)
    CHECK(group == MPI_GROUP_EMPTY)
    call MPIX_Comm_shrink(world, first, e)
    if (me == 0) call MPIX_Comm_revoke(first, e)
    call MPI_Barrier(first, e)
    CHECK(failed_with(MPIX_ERR_REVOKED))
    call MPIX_Comm_is_revoked(first, holds, e)
    CHECK(holds)
    call MPIX_Comm_ishrink(first, second, request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call MPI_Allreduce(me, count, 1, ints, MPI_SUM, second, e)
    CHECK(count == 1)
    call conclude
end program
