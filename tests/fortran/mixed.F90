! Objects that pass between Fortran and the C functions in mixed.c.
#include "interface.h"
#include "checks.inc"

program mixed
    use checks
    implicit none
    interface
        integer(c_int) function is_ignored(status, statuses) bind(C)
            import
            type(*) :: status(*), statuses(*)
        end function
        subroutine receive(comm, status) bind(C)
            import
            integer(c_int) :: comm, status(*)
        end subroutine
        integer(c_int) function make_key() bind(C)
            import
        end function
        integer(c_intptr_t) function read_through(comm, key) bind(C)
            import
            integer(c_int) :: comm, key
        end function
        integer(c_intptr_t) function set_pointer(comm, key) bind(C)
            import
            integer(c_int) :: comm, key
        end function
        integer(c_int) function sends_seen() bind(C)
            import
        end function
    end interface
    character(8) :: argvs(2, 3)
    integer :: status(MPI_STATUS_SIZE), comm, twin, c_key, key, n, codes(3)
    integer(A) :: value, address
    logical :: flag
    call MPI_Init(e)
    call find_ranks
    CHECK(is_ignored(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE) == 1)
    CHECK(is_ignored(status, status) == 0)

    ! A profiler in C sees the MPI_ calls, and not the PMPI_ ones.
    call MPI_Comm_dup(world, comm, e)
    call MPI_Send([1, 2, 3], 3, ints, peer, 4, comm, e)
    call PMPI_Send(me, 1, ints, MPI_PROC_NULL, 4, comm, e); CHECK(sends_seen() == 1)
    call receive(comm, status)
    call MPI_Get_count(status, ints, n, e); CHECK(n == 3 .and. status(MPI_TAG) == 4 .and. status(MPI_SOURCE) == peer)

    ! C reads Fortran's values through a pointer, and Fortran reads C's pointers as addresses.
    c_key = make_key()
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_A, e)
    call MPI_Comm_set_attr(comm, c_key, 2_A**40, e); CHECK(read_through(comm, c_key) == 2_A**40)
    address = set_pointer(comm, key)
    call MPI_Comm_dup(comm, twin, e)
    call MPI_Comm_free(comm, e)
    call MPI_Comm_get_attr(twin, c_key, value, flag, e); CHECK(flag .and. value == 2_A**40)
    call MPI_Comm_get_attr(twin, key, value, flag, e); CHECK(flag .and. value == address)
    CHECK(read_through(twin, key) == 1234)
    call MPI_Attr_put(twin, key, -5, e); CHECK(read_through(twin, key) == -5)

    ! mixed.c stands in for the spawning functions, and fails unless their arguments are right.
    call MPI_Comm_spawn(' run ', [' -a ', 'b c ', '    '], 3, no_info, 0, self, comm, MPI_ERRCODES_IGNORE, e); CHECK(comm == self)
    argvs = ''; argvs(2, 1) = 'x'; argvs(2, 2) = ' y'
    call MPI_Comm_spawn_multiple(2, ['one', 'z  '], argvs, [1, 2], [no_info, MPI_INFO_ENV], 0, self, comm, codes, e)
    CHECK(codes(3) == 9)
    call conclude
end program
