! The callbacks that the test hands to MPI. They note what they were called with.
#ifdef USE_F08
#define BUFFERS(x, y) type(c_ptr), value :: x, y
#define ADDRESS(x) x
#else
#define BUFFERS(x, y) integer, target :: x(*), y(*)
#define ADDRESS(x) c_loc(x)
#endif

#define ATTRIBUTE_CALLBACKS(Owner, copy, delete, Width) \
    subroutine copy(owner, key, state, old, new, flag, ierror); \
        HANDLE(Owner) :: owner; integer :: key, ierror; integer(Width) :: state, old, new; logical :: flag; \
        seen = [integer(A) :: NUMBER(owner), key, state]; new = old + state; flag = .true.; ierror = MPI_SUCCESS; \
    end subroutine; \
    subroutine delete(owner, key, value, state, ierror); \
        HANDLE(Owner) :: owner; integer :: key, ierror; integer(Width) :: value, state; \
        seen = [integer(A) :: NUMBER(owner), key, value + state]; ierror = MPI_SUCCESS; \
    end subroutine

#define ERROR_HANDLER(Owner, name) \
    subroutine name(owner, code); \
        HANDLE(Owner) :: owner; integer :: code; seen = [NUMBER(owner), code, 0]; \
    end subroutine

module callbacks
    use checks
    implicit none
    integer(A), volatile :: seen(3)
contains
    ATTRIBUTE_CALLBACKS(MPI_Comm, copy_comm, delete_comm, A)
    ATTRIBUTE_CALLBACKS(MPI_Datatype, copy_type, delete_type, A)
    ATTRIBUTE_CALLBACKS(MPI_Win, copy_win, delete_win, A)
    ATTRIBUTE_CALLBACKS(MPI_Comm, copy_mpi1, delete_mpi1, 4)
    ERROR_HANDLER(MPI_Comm, on_comm_error)
    ERROR_HANDLER(MPI_Win, on_win_error)
    ERROR_HANDLER(MPI_File, on_file_error)
#if STANDARD >= 50
    ERROR_HANDLER(MPI_Session, on_session_error)
#endif

    ! Appends the digits of the right operand to those of the left, and so does not commute.
    subroutine append(invec, inoutvec, length, datatype)
        BUFFERS(invec, inoutvec)
        integer(K) :: length
        HANDLE(MPI_Datatype) :: datatype
        integer, pointer :: left(:), right(:)
        call c_f_pointer(ADDRESS(invec), left, [length])
        call c_f_pointer(ADDRESS(inoutvec), right, [length])
        if (datatype == ints) right = 10 * left + right
    end subroutine

    subroutine query(state, status, ierror)
        integer(A) :: state
        STATUS(status)
        integer :: ierror
        FIELD(status, MPI_TAG) = int(state)
        call MPI_Status_set_cancelled(status, .false., ierror)
        call MPI_Status_set_elements(status, ints, 3, ierror)
    end subroutine

    subroutine release(state, ierror)
        integer(A) :: state
        integer :: ierror
        seen(1) = state
        state = 0
        ierror = MPI_SUCCESS
    end subroutine

    subroutine cancel(state, complete, ierror)
        integer(A) :: state
        logical :: complete
        integer :: ierror
        seen(2) = merge(state, -state, complete)
        ierror = MPI_SUCCESS
    end subroutine

    subroutine file_extent(datatype, extent, state, ierror)
        HANDLE(MPI_Datatype) :: datatype
        integer(A) :: extent, state
        integer :: ierror
        extent = merge(4, 1, datatype == ints .and. state == 100)
        ierror = MPI_SUCCESS
    end subroutine

    ! Stores each integer with the state added.
    subroutine write_shifted(userbuf, datatype, count, filebuf, position, state, ierror)
        BUFFERS(userbuf, filebuf)
        HANDLE(MPI_Datatype) :: datatype
        integer(K) :: count
        integer(O) :: position
        integer(A) :: state
        integer :: ierror
        integer, pointer :: given(:), stored(:)
        call c_f_pointer(ADDRESS(userbuf), given, [position + count])
        call c_f_pointer(ADDRESS(filebuf), stored, [count])
        stored = given(position + 1:) + int(state)
        ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == ints)
    end subroutine
end module
