! Array sections with gaps as buffers of mpi_f08, and keyword arguments.
#include "interface.h"
#include "checks.inc"

program sections
    use checks
    implicit none
    type particle
        real(8) :: x
        integer :: id
        character(3) :: name
    end type
    integer, asynchronous :: from(6, 5, 4), to(6, 5, 4)
    integer :: theirs(6, 5, 4), wanted(6, 5, 4), i
    type(MPI_Request) :: requests(2)
    call MPI_Init(e)
    call find_ranks
    from = reshape([(i + 1000 * me, i = 1, 120)], shape(from))
    theirs = from + 1000 * (peer - me)
    call prefixes; call components; call assigned; call wide_items; call collectives; call one_sided; call refusals
    call temporaries
    call conclude
contains
    subroutine clear
        to = 0; wanted = 0
    end subroutine

    subroutine wait_for_both
        call MPI_Waitall(count=2, array_of_requests=requests, array_of_statuses=MPI_STATUSES_IGNORE)
    end subroutine

    ! Every count, from a section with one shape into one with another, of which some strides are negative.
    subroutine prefixes
        type(MPI_Status) :: status
        integer :: n, items(36), got
        do n = 0, 36
            call clear
            items = reshape(theirs(2:5, 1:5:2, 4:2:-1), [36]); items(n + 1:) = 0
            wanted(6:1:-2, :4, 2:) = reshape(items, [3, 4, 3])
            call MPI_Irecv(to(6:1:-2, :4, 2:), n, ints, peer, 0, world, requests(1))
            call MPI_Isend(comm=world, tag=0, dest=peer, datatype=ints, count=n, buf=from(2:5, 1:5:2, 4:2:-1), request=requests(2))
            call MPI_Wait(requests(1), status)
            call MPI_Get_count(status, ints, got)
            call wait_for_both; CHECK(got == n .and. all(to == wanted))
            to = 0
            call MPI_Sendrecv(from(2:5, 1:5:2, 4:2:-1), n, ints, peer, 0, to(6:1:-2, :4, 2:), n, ints, peer, 0, world, status)
            CHECK(all(to == wanted))
        end do
    end subroutine

    ! Where gfortran cannot see that a pointer leads to components, it passes their stride and not a copy.
    subroutine point_at_x(xs, particles)
        real(8), pointer, asynchronous :: xs(:)
        type(particle), target, asynchronous :: particles(:)
        xs => particles%x
    end subroutine

    subroutine components
        type(particle), asynchronous, target :: mine(4), got(4)
        real(8), pointer, asynchronous :: xs(:), my_xs(:)
        integer, pointer :: ids(:)
        integer, allocatable :: nothing(:, :)
        mine = [(particle(i + me, 10 * i + me, 'ab' // achar(48 + i)), i = 1, 4)]
        got = particle(0, 0, '---')
        call point_at_x(xs, got); call point_at_x(my_xs, mine)
        call MPI_Irecv(xs, 4, MPI_REAL8, peer, 0, world, requests(1))
        call MPI_Isend(my_xs, 4, MPI_REAL8, peer, 0, world, requests(2))
        call wait_for_both; CHECK(all(nint(got%x) == [1, 2, 3, 4] + peer) .and. all(got%id == 0))
        call MPI_Sendrecv(mine(4:1:-1)%name, 12, MPI_CHARACTER, peer, 0, got%name, 12, MPI_CHARACTER, peer, 0, world, MPI_STATUS_IGNORE)
        CHECK(all(got%name == ['ab4', 'ab3', 'ab2', 'ab1']))
        ids => got%id
        call MPI_Allreduce(mine%id, ids, 4, ints, MPI_SUM, world); CHECK(all(got%id == [21, 41, 61, 81]))
        if (me == 0) allocate(nothing(2, 1))
        call MPI_Gather(me, 1, ints, nothing, 1, ints, 0, world)
        if (me == 0) CHECK(all(nothing(:, 1) == [0, 1]))
    end subroutine

    ! gfortran fills in only part of the descriptor of an array that an intrinsic function allocates.
    subroutine assigned
        integer, allocatable, asynchronous :: mine(:), got(:, :)
        mine = pack(from, from > 0)
        got = reshape(to, [10, 12])
        call MPI_Irecv(got, 120, ints, peer, 0, world, requests(1))
        call MPI_Isend(mine, 120, ints, peer, 0, world, requests(2))
        call wait_for_both; CHECK(all(got == reshape(theirs, [10, 12])))
    end subroutine

    ! An item of the datatype covers several elements, with gaps between them.
    subroutine wide_items
        integer :: round
        call MPI_Recv_init(to(::2, :2, 1), 3, MPI_2INTEGER, peer, 0, world, requests(1))
        call MPI_Send_init(from(1, :3, :2), 3, MPI_2INTEGER, peer, 0, world, requests(2))
        do round = 1, 2
            call clear
            from = -from; theirs = -theirs
            wanted(::2, :2, 1) = theirs(1, :3, :2)
            call MPI_Startall(2, requests)
            call wait_for_both; CHECK(all(to == wanted))
        end do
        call MPI_Request_free(requests(1)); call MPI_Request_free(requests(2))
    end subroutine

    subroutine collectives
        integer, asynchronous :: counts(2), low(2), high(2)
        logical :: is_done
        integer :: round
        call clear
        wanted(2, :, :) = from(3, :, :) + theirs(3, :, :)
        call MPI_Iallreduce(from(3, :, :), to(2, :, :), 20, ints, MPI_SUM, world, requests(1))
        is_done = .false.
        do while (.not. is_done)
            call MPI_Request_get_status(requests(1), is_done, MPI_STATUS_IGNORE)
        end do
        CHECK(all(to == wanted))
        to = 0
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE); CHECK(all(to == 0) .and. requests(1) == MPI_REQUEST_NULL)

        ! Two operations fill different parts of one section.
        call clear
        counts = 1; low = [0, 1]; high = [3, 4]
        wanted(1, :, 1) = [1, 1001, 0, 2, 1002]
        call MPI_Iallgatherv(from(1, 1, 1), 1, ints, to(1, :, 1), counts, low, ints, world, requests(1))
        call MPI_Iallgatherv(from(2, 1, 1), 1, ints, to(1, :, 1), counts, high, ints, world, requests(2))
        call wait_for_both; CHECK(all(to == wanted))

        call MPI_Allreduce_init(MPI_IN_PLACE, to(4, :, 2), 5, ints, MPI_SUM, world, no_info, requests(1))
        do round = 1, 2
            call clear
            to(4, :, 2) = round + me; wanted(4, :, 2) = 2 * round + 1
            call MPI_Start(requests(1))
            call MPI_Wait(requests(1), MPI_STATUS_IGNORE); CHECK(all(to == wanted))
        end do
        call MPI_Request_free(requests(1))

        call clear
        wanted(5, :4, 1) = theirs(1, 1, :)
        call MPI_Precv_init(to(5, :4, 1), 2, 2_MPI_COUNT_KIND, ints, peer, 0, world, no_info, requests(1))
        call MPI_Psend_init(from(1, 1, :), 2, 2_MPI_COUNT_KIND, ints, peer, 0, world, no_info, requests(2))
        call MPI_Startall(2, requests)
        call MPI_Pready_range(0, 1, requests(2))
        call wait_for_both; CHECK(all(to == wanted))
        call MPI_Request_free(requests(1)); call MPI_Request_free(requests(2))
    end subroutine

    subroutine one_sided
        type(MPI_Win) :: win
        integer, asynchronous :: exposed(10)
        call clear
        exposed = 1
        call MPI_Win_create(exposed, 40_A, 4, no_info, world, win)
        call MPI_Win_fence(0, win)
        call MPI_Accumulate(from(:2, :, 3), 10, ints, peer, 0_A, 10, ints, MPI_SUM, win)
        call MPI_Win_fence(0, win); CHECK(all(exposed == 1 + reshape(theirs(:2, :, 3), [10])))
        call MPI_Get(to(::3, :, 1), 10, ints, peer, 0_A, 10, ints, win)
        call MPI_Win_fence(0, win)
        wanted(::3, :, 1) = 1 + from(:2, :, 3); CHECK(all(to == wanted))
        call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
        call MPI_Put(from(1, :4, 1), 2, MPI_2INTEGER, peer, 0_A, 2, MPI_2INTEGER, win, e); CHECK(failed_with(MPI_ERR_BUFFER))
        call MPI_Win_free(win)
    end subroutine

    subroutine refusals
        type(MPI_Win) :: win
        call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN)
        call MPI_Irecv(to(1, :, 1), 6, ints, peer, 0, world, requests(1), e); CHECK(failed_with(MPI_ERR_COUNT))
        call MPI_Win_create(to(1, :, 1), 20_A, 4, no_info, world, win, e); CHECK(failed_with(MPI_ERR_BUFFER))
    end subroutine

    ! The message is too long to leave before its call returns, and the second temporary takes the first's memory.
    subroutine temporaries
        type(particle), allocatable, asynchronous :: cloud(:)
        integer, allocatable, asynchronous :: ids(:)
        type(MPI_Request) :: sends(2)
        allocate(cloud(100000), ids(0:99999))
        cloud%id = [(i + me, i = 1, size(cloud))]
        call MPI_Irecv(cloud%id, 9, ints, peer, 0, world, requests(1), e); CHECK(failed_with(MPI_ERR_BUFFER))
        call MPI_Send_init(cloud%id, 9, ints, peer, 0, world, requests(1), e); CHECK(failed_with(MPI_ERR_BUFFER))
        call MPI_Ibcast(cloud(:1)%id, 1, ints, 0, world, requests(1), e); CHECK(failed_with(MPI_ERR_BUFFER))
        call MPI_Isend(cloud%id, size(cloud), ints, peer, 0, world, sends(1))
        call MPI_Isend(-cloud%id, size(cloud), ints, peer, 0, world, sends(2))
        call MPI_Barrier(world)
        call MPI_Irecv(ids, size(ids), ints, peer, 0, world, requests(1))
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE); CHECK(all(ids == cloud%id - me + peer))
        call receive_into(ids); CHECK(all(ids == me - peer - cloud%id))
        call MPI_Waitall(2, sends, MPI_STATUSES_IGNORE)
    end subroutine

    subroutine receive_into(unsized)
        integer, asynchronous :: unsized(0:*)
        call MPI_Irecv(unsized, 100000, ints, peer, 0, world, requests(1))
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    end subroutine
end program
