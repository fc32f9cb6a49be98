! Calls every function of one interface, and checks what each gives.
#include "interface.h"
#include "checks.inc"
#include "every/callbacks.inc"

program every
    use checks
    use callbacks
    implicit none
    integer :: level, provided
    logical :: flag

    call MPI_Initialized(flag, e)
    CHECK(.not. flag)
    if (command_argument_count() == 0) then
        call MPI_Init(e)
    else
        call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
        call MPI_Query_thread(level, e)
        CHECK(provided >= MPI_THREAD_FUNNELED .and. level == provided)
    end if
    call find_ranks
    if (command_argument_count() > 0) call MPI_Abort(world, 7, e)

    call environment; call errors; call infos; call attributes
    call blocking; call immediate; call completion; call probes; call buffered; call generalised
    call constructors; call measures; call packing
    call collectives; call neighbourhoods
    call groups; call communicators; call topologies
    call windows; call transfers
    call files
! MPICH 4.0 lacks the large-count forms of these.
#if !defined LARGE || STANDARD >= 50
    call operations; call file_transfers
#endif
#if STANDARD >= 50
    call newer_messages; call sessions; call representations; call processes
#endif
#if !defined USE_F08 && STANDARD >= 50
    call mpi1
#endif
    call conclude
    call MPI_Finalized(flag, e)
    CHECK(flag)
contains
#include "every/environment.inc"
#include "every/point-to-point.inc"
#include "every/datatypes.inc"
#include "every/collectives.inc"
#include "every/communicators.inc"
#include "every/one-sided.inc"
#include "every/io.inc"
end program
