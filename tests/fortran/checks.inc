! MPI's names, and what every test needs. Each call passes `e` for its error code. Jobs have two ranks.
module checks
#ifndef MPIF_H
    use MODULE
#endif
    use, intrinsic :: iso_c_binding
    implicit none
#ifdef MPIF_H
    include 'mpif.h'
#endif
    ! The kinds of counts, addresses and offsets.
#ifdef LARGE
    integer, parameter :: K = MPI_COUNT_KIND
#else
    integer, parameter :: K = kind(0)
#endif
    integer, parameter :: A = MPI_ADDRESS_KIND, O = MPI_OFFSET_KIND
    HANDLE(MPI_Comm), parameter :: world = MPI_COMM_WORLD, self = MPI_COMM_SELF
    HANDLE(MPI_Datatype), parameter :: ints = MPI_INTEGER
    HANDLE(MPI_Info), parameter :: no_info = MPI_INFO_NULL
    integer :: e = -1, me = -1, peer = -1, passed = 0
contains
    ! The condition holds, and the latest call succeeded.
    subroutine expect(condition, file, line)
        logical, intent(in) :: condition
        character(*), intent(in) :: file
        integer, intent(in) :: line
        passed = passed + 1
        if (condition .and. e == MPI_SUCCESS) return
        print '(a, ":", i0, ": failed on rank ", i0, ", with error code ", i0)', file, line, me, e
        error stop
    end subroutine

    ! Whether the latest call failed with this class.
    logical function failed_with(class)
        integer, intent(in) :: class
        integer :: code, found
        code = e
        call MPI_Error_class(code, found, e)
        failed_with = found == class
    end function

    subroutine find_ranks
        integer :: ranks
        call MPI_Comm_rank(world, me, e)
        call MPI_Comm_size(world, ranks, e)
        CHECK(ranks == 2)
        peer = 1 - me
    end subroutine

    subroutine conclude
        call MPI_Finalize(e)
        CHECK(passed > 1)
        if (me == 0) print '(a)', 'all passed'
    end subroutine
end module
