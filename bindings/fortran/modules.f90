! MPI's modules. The included files are generated from bindings/c/table, and every external procedure is in C.

! What `mpi` and `mpi_f08` have in common. A program that uses both sees each of these names once.
module mpi_f08_types
    implicit none
    include 'shared.inc'

    type, bind(C) :: MPI_Status
        integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR
        integer :: MPI_internal(MPI_STATUS_SIZE - 3)
    end type

    ! The library knows these by their addresses, which are those of the common blocks in mpif.h.
    integer, bind(C, name='tramlinebottom_') :: MPI_BOTTOM
    integer, bind(C, name='tramlineinplace_') :: MPI_IN_PLACE
    integer, bind(C, name='tramlinebufferautomatic_') :: MPI_BUFFER_AUTOMATIC
    integer, bind(C, name='tramlineerrcodesignore_') :: MPI_ERRCODES_IGNORE(1)
    integer, bind(C, name='tramlineunweighted_') :: MPI_UNWEIGHTED(1)
    integer, bind(C, name='tramlineweightsempty_') :: MPI_WEIGHTS_EMPTY(1)
    character, bind(C, name='tramlineargvnull_') :: MPI_ARGV_NULL(1)
    character, bind(C, name='tramlineargvsnull_') :: MPI_ARGVS_NULL(1, 1)

    interface MPI_Sizeof
        subroutine MPI_Sizeof_f08ts(x, size, ierror)
            type(*), dimension(..) :: x
            integer, intent(out) :: size
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface

    interface PMPI_Sizeof
        subroutine PMPI_Sizeof_f08ts(x, size, ierror)
            type(*), dimension(..) :: x
            integer, intent(out) :: size
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface

    include 'statuses.inc'
contains
    include 'comparisons.inc'
end module

module mpi
    use mpi_f08_types
    implicit none
    include 'mpi.inc'

    logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false., MPI_ASYNC_PROTECTS_NONBLOCKING = .false.
    integer, bind(C, name='tramlinestatusignore_') :: MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
    integer, bind(C, name='tramlinestatusesignore_') :: MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)

    external :: MPI_DUP_FN, MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, MPI_CONVERSION_FN_NULL
    external :: MPI_COMM_DUP_FN, MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN
    external :: MPI_TYPE_DUP_FN, MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN
    external :: MPI_WIN_DUP_FN, MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN

    interface
        subroutine MPI_F_sync_reg(buf)
            !GCC$ attributes no_arg_check :: buf
            type(*), dimension(*), target :: buf
        end subroutine
    end interface

    interface
        subroutine PMPI_F_sync_reg(buf)
            !GCC$ attributes no_arg_check :: buf
            type(*), dimension(*), target :: buf
        end subroutine
    end interface
end module

module mpi_f08
    use mpi_f08_types
    implicit none
    include 'mpi_f08.inc'

    logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .true., MPI_ASYNC_PROTECTS_NONBLOCKING = .true.
    type(MPI_Status), bind(C, name='tramline_f08_status_ignore') :: MPI_STATUS_IGNORE
    type(MPI_Status), bind(C, name='tramline_f08_statuses_ignore') :: MPI_STATUSES_IGNORE(1)

    procedure(MPI_Comm_copy_attr_function) :: MPI_COMM_DUP_FN, MPI_COMM_NULL_COPY_FN
    procedure(MPI_Type_copy_attr_function) :: MPI_TYPE_DUP_FN, MPI_TYPE_NULL_COPY_FN
    procedure(MPI_Win_copy_attr_function) :: MPI_WIN_DUP_FN, MPI_WIN_NULL_COPY_FN
    procedure(MPI_Comm_delete_attr_function) :: MPI_COMM_NULL_DELETE_FN
    procedure(MPI_Type_delete_attr_function) :: MPI_TYPE_NULL_DELETE_FN
    procedure(MPI_Win_delete_attr_function) :: MPI_WIN_NULL_DELETE_FN
    procedure(MPI_Datarep_conversion_function) :: MPI_CONVERSION_FN_NULL
    procedure(MPI_Datarep_conversion_function_c) :: MPI_CONVERSION_FN_NULL_C

    interface MPI_F_sync_reg
        subroutine MPI_F_sync_reg_f08ts(buf)
            type(*), dimension(..), asynchronous, target :: buf
        end subroutine
    end interface

    interface PMPI_F_sync_reg
        subroutine PMPI_F_sync_reg_f08ts(buf)
            type(*), dimension(..), asynchronous, target :: buf
        end subroutine
    end interface
end module

! The modules in which Open MPI declares its extensions. Tramline's are in those above.
module mpi_ext
    use mpi
end module

module mpi_f08_ext
    use mpi_f08
end module
