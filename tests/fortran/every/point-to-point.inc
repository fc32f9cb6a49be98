! Waits for a request that must be there.
subroutine finish(request)
    HANDLE(MPI_Request) :: request
    CHECK(request /= MPI_REQUEST_NULL)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e); CHECK(request == MPI_REQUEST_NULL)
end subroutine

! Runs a persistent request once, and frees it.
subroutine run(request)
    HANDLE(MPI_Request) :: request
    call MPI_Start(request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e); CHECK(request /= MPI_REQUEST_NULL)
    call MPI_Request_free(request, e); CHECK(request == MPI_REQUEST_NULL)
end subroutine

subroutine blocking
    STATUS(status)
    integer(K) :: n
    integer :: x(3), got(3)
    character(5) :: word
    complex :: z
    x = [1, 2, 3] + me
    if (me == 0) then
        call MPI_Send(x, 2_K, ints, peer, 7, world, e)
        call MPI_Ssend('hello', 5_K, MPI_CHARACTER, peer, 8, world, e)
        call MPI_Send((1., 2.), 1_K, MPI_COMPLEX, peer, 9, world, e)
    else
        FIELD(status, MPI_ERROR) = 1234
        call MPI_Recv(got, 3_K, ints, MPI_ANY_SOURCE, MPI_ANY_TAG, world, status, e); CHECK(all(got(:2) == [1, 2]))
        CHECK(FIELD(status, MPI_SOURCE) == 0 .and. FIELD(status, MPI_TAG) == 7 .and. FIELD(status, MPI_ERROR) == 1234)
        call MPI_Get_count(status, ints, n, e); CHECK(n == 2)
        call MPI_Recv(word, 5_K, MPI_CHARACTER, 0, 8, world, MPI_STATUS_IGNORE, e); CHECK(word == 'hello')
        call MPI_Recv(z, 1_K, MPI_COMPLEX, 0, 9, world, MPI_STATUS_IGNORE, e); CHECK(nint(aimag(z)) == 2)
    end if
    call MPI_Sendrecv(x, 3_K, ints, peer, 1, got, 3_K, ints, peer, 1, world, status, e); CHECK(all(got == [1, 2, 3] + peer))
    call MPI_Sendrecv_replace(x, 3_K, ints, peer, 2, peer, 2, world, status, e); CHECK(all(x == got))
    call MPI_Recv(x, 3_K, ints, MPI_PROC_NULL, 0, world, status, e)
    CHECK(FIELD(status, MPI_SOURCE) == MPI_PROC_NULL .and. FIELD(status, MPI_TAG) == MPI_ANY_TAG)
end subroutine

subroutine immediate
    HANDLE(MPI_Request) :: receives(7), sends(3), request
    STATUSES(statuses, 7)
    integer, asynchronous :: got(7), x(7)
    integer :: i
    x = [(10 * i + me, i = 1, 7)]
    do i = 1, 6
        call MPI_Irecv(got(i), 1_K, ints, peer, i, world, receives(i), e)
    end do
    call MPI_Recv_init(got(7), 1_K, ints, peer, 7, world, receives(7), e)
    call MPI_Start(receives(7), e)
    call MPI_Barrier(world, e)
    call MPI_Rsend(x(1), 1_K, ints, peer, 1, world, e)
    call MPI_Isend(x(2), 1_K, ints, peer, 2, world, request, e); call finish(request)
    call MPI_Issend(x(3), 1_K, ints, peer, 3, world, request, e); call finish(request)
    call MPI_Irsend(x(4), 1_K, ints, peer, 4, world, request, e); call finish(request)
    call MPI_Send_init(x(5), 1_K, ints, peer, 5, world, sends(1), e)
    call MPI_Ssend_init(x(6), 1_K, ints, peer, 6, world, sends(2), e)
    call MPI_Rsend_init(x(7), 1_K, ints, peer, 7, world, sends(3), e)
    call MPI_Startall(3, sends, e)
    call MPI_Waitall(3, sends, MPI_STATUSES_IGNORE, e); CHECK(all(sends /= MPI_REQUEST_NULL))
    call MPI_Waitall(7, receives, statuses, e); CHECK(all(got == x - me + peer))
    CHECK(all(receives(:6) == MPI_REQUEST_NULL) .and. all([(FIELD_AT(statuses, i, MPI_TAG) == i, i = 1, 7)]))
    call MPI_Request_free(receives(7), e)
    do i = 1, 3
        call MPI_Request_free(sends(i), e)
    end do
end subroutine

! Makes the second of three requests a receive that has finished, and the others null.
subroutine finished_second(requests)
    HANDLE(MPI_Request) :: requests(3)
    integer, asynchronous, save :: got
    STATUS(status)
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(got, 1_K, ints, 0, 5, self, requests(2), e)
    call MPI_Send(me, 1_K, ints, 0, 5, self, e)
    flag = .false.
    do while (.not. flag)
        call MPI_Request_get_status(requests(2), flag, status, e)
    end do
end subroutine

subroutine completion
    HANDLE(MPI_Request) :: requests(3), many(500)
    STATUS(status)
    STATUSES(statuses, 3)
    integer, asynchronous :: got(500)
    integer :: i, n, indices(3)
    call finished_second(requests)
    call MPI_Waitany(3, requests, i, status, e); CHECK(i == 2 .and. FIELD(status, MPI_TAG) == 5)
    call MPI_Waitany(3, requests, i, status, e); CHECK(i == MPI_UNDEFINED)
    call finished_second(requests)
    call MPI_Testany(3, requests, i, flag, MPI_STATUS_IGNORE, e); CHECK(flag .and. i == 2)
    call finished_second(requests)
    call MPI_Waitsome(3, requests, n, indices, statuses, e); CHECK(n == 1 .and. indices(1) == 2)
    CHECK(FIELD_AT(statuses, 1, MPI_TAG) == 5 .and. requests(2) == MPI_REQUEST_NULL)
    call MPI_Waitsome(3, requests, n, indices, statuses, e); CHECK(n == MPI_UNDEFINED)
    call finished_second(requests)
    call MPI_Testsome(3, requests, n, indices, MPI_STATUSES_IGNORE, e); CHECK(n == 1 .and. indices(1) == 2)
    call finished_second(requests)
    call MPI_Testall(3, requests, flag, statuses, e); CHECK(flag .and. FIELD_AT(statuses, 2, MPI_TAG) == 5)
    call finished_second(requests)
#if STANDARD >= 50
    call MPI_Request_get_status_any(3, requests, i, flag, status, e); CHECK(flag .and. i == 2)
    call MPI_Request_get_status_some(3, requests, n, indices, statuses, e); CHECK(n == 1 .and. indices(1) == 2)
    call MPI_Request_get_status_all(3, requests, flag, statuses, e); CHECK(flag .and. FIELD_AT(statuses, 2, MPI_TAG) == 5)
#endif
    call MPI_Test(requests(2), flag, status, e); CHECK(flag .and. requests(2) == MPI_REQUEST_NULL)

    call MPI_Irecv(got, 1_K, ints, 0, 6, self, requests(1), e)
    call MPI_Testany(3, requests, i, flag, status, e); CHECK(.not. flag .and. i == MPI_UNDEFINED)
    call MPI_Cancel(requests(1), e)
    call MPI_Wait(requests(1), status, e)
    call MPI_Test_cancelled(status, flag, e); CHECK(flag)
    call MPI_Status_set_cancelled(status, .false., e)
    call MPI_Test_cancelled(status, flag, e); CHECK(.not. flag)

    do i = 1, size(many)
        call MPI_Irecv(got(i), 1_K, ints, 0, i, self, many(i), e)
        call MPI_Send(i, 1_K, ints, 0, i, self, e)
    end do
    call MPI_Waitall(size(many), many, MPI_STATUSES_IGNORE, e)
    CHECK(all(many == MPI_REQUEST_NULL) .and. all(got == [(i, i = 1, size(many))]))
end subroutine

subroutine probes
    HANDLE(MPI_Message) :: message
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer, asynchronous :: got
    call MPI_Send(me + 10, 1_K, ints, peer, 1, world, e)
    call MPI_Send(me + 20, 1_K, ints, peer, 2, world, e)
    call MPI_Probe(peer, 2, world, status, e); CHECK(FIELD(status, MPI_TAG) == 2)
    call MPI_Iprobe(peer, MPI_ANY_TAG, world, flag, status, e); CHECK(flag .and. FIELD(status, MPI_TAG) == 1)
    call MPI_Iprobe(peer, 99, world, flag, MPI_STATUS_IGNORE, e); CHECK(.not. flag)
    call MPI_Mprobe(peer, 1, world, message, status, e)
    call MPI_Mrecv(got, 1_K, ints, message, status, e); CHECK(got == peer + 10 .and. message == MPI_MESSAGE_NULL)
    call MPI_Improbe(peer, 2, world, flag, message, status, e); CHECK(flag)
    call MPI_Imrecv(got, 1_K, ints, message, request, e); call finish(request); CHECK(got == peer + 20)
    call MPI_Mprobe(MPI_PROC_NULL, 1, world, message, status, e); CHECK(message == MPI_MESSAGE_NO_PROC)
end subroutine

subroutine buffered
    HANDLE(MPI_Request) :: request
    integer, asynchronous, target :: space(1000)
    integer(K) :: bytes
    integer :: i, got
    DETACHED :: address
    call MPI_Buffer_attach(space, 4000_K, e)
    call MPI_Bsend(me, 1_K, ints, peer, 1, world, e)
    call MPI_Ibsend(me, 1_K, ints, peer, 2, world, request, e); call finish(request)
    call MPI_Bsend_init(me, 1_K, ints, peer, 3, world, request, e); call run(request)
    do i = 1, 3
        call MPI_Recv(got, 1_K, ints, peer, i, world, MPI_STATUS_IGNORE, e); CHECK(got == peer)
    end do
#ifdef USE_F08
    call MPI_Buffer_detach(address, bytes, e); CHECK(bytes == 4000 .and. transfer(address, 0_A) == loc(space))
#else
    address = 77
    call MPI_Buffer_detach(address, bytes, e); CHECK(bytes == 4000 .and. address == 77)
#endif
#if STANDARD >= 50
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0_K, e)
    call MPI_Bsend(space, 1000_K, ints, peer, 4, world, e)
    call MPI_Recv(space, 1000_K, ints, peer, 4, world, MPI_STATUS_IGNORE, e)
    call MPI_Buffer_flush(e)
    call MPI_Buffer_iflush(request, e); call finish(request)
    call MPI_Buffer_detach(address, bytes, e)
#ifdef USE_F08
    CHECK(transfer(address, 0_A) == loc(MPI_BUFFER_AUTOMATIC))
#endif
    call MPI_Comm_attach_buffer(world, space, 2000_K, e)
    call MPI_Bsend(me, 1_K, ints, peer, 5, world, e)
    call MPI_Recv(got, 1_K, ints, peer, 5, world, MPI_STATUS_IGNORE, e)
    call MPI_Comm_flush_buffer(world, e)
    call MPI_Comm_iflush_buffer(world, request, e); call finish(request)
    call MPI_Comm_detach_buffer(world, address, bytes, e); CHECK(bytes == 2000)
#endif
end subroutine

subroutine generalised
    HANDLE(MPI_Request) :: request, other
    STATUS(status)
    integer(A), volatile :: state
    integer(K) :: n
    state = 41
    call MPI_Grequest_start(query, release, cancel, state, other, e)
    state = 42
    call MPI_Grequest_start(query, release, cancel, state, request, e)
    call MPI_Cancel(request, e); CHECK(seen(2) == -42)
    call MPI_Grequest_complete(other, e)
    call MPI_Wait(other, status, e); CHECK(FIELD(status, MPI_TAG) == 41 .and. seen(1) == 41 .and. state == 42)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e); CHECK(FIELD(status, MPI_TAG) == 42 .and. seen(1) == 42 .and. state == 0)
    call MPI_Get_count(status, ints, n, e); CHECK(n == 3)
end subroutine

#if STANDARD >= 50
subroutine newer_messages
    HANDLE(MPI_Request) :: request, requests(2)
    STATUS(status)
    integer, asynchronous :: x(4), got(4)
    integer :: n
    x = [1, 2, 3, 4] + me
    call MPI_Isendrecv(x, 4_K, ints, peer, 1, got, 4_K, ints, peer, 1, world, request, e); call finish(request)
    call MPI_Isendrecv_replace(x, 4_K, ints, peer, 2, peer, 2, world, request, e); call finish(request)
    CHECK(all(x == got) .and. x(1) == 1 + peer)
    call MPI_Psend_init(x, 4, 1_MPI_COUNT_KIND, ints, peer, 3, world, no_info, requests(1), e)
    call MPI_Precv_init(got, 4, 1_MPI_COUNT_KIND, ints, peer, 3, world, no_info, requests(2), e)
    call MPI_Startall(2, requests, e)
    call MPI_Pready(0, requests(1), e)
    call MPI_Pready_range(1, 2, requests(1), e)
    call MPI_Pready_list(1, [3], requests(1), e)
    flag = .false.
    do while (.not. flag)
        call MPI_Parrived(requests(2), 0, flag, e)
    end do
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e); CHECK(all(got == [1, 2, 3, 4] + me))
    call MPI_Request_free(requests(1), e)
    call MPI_Request_free(requests(2), e)

    call MPI_Status_set_source(status, 4, e); call MPI_Status_set_tag(status, 5, e); call MPI_Status_set_error(status, 6, e)
    CHECK(FIELD(status, MPI_SOURCE) == 4 .and. FIELD(status, MPI_TAG) == 5 .and. FIELD(status, MPI_ERROR) == 6)
    call MPI_Status_get_source(status, n, e); CHECK(n == 4)
    call MPI_Status_get_tag(status, n, e); CHECK(n == 5)
    call MPI_Status_get_error(status, n, e); CHECK(n == 6)
#ifndef MPIF_H
    block
        type(MPI_Status) :: typed
        integer :: integers(MPI_STATUS_SIZE)
        integers = 0; integers(MPI_TAG) = 9
        call MPI_Status_f2f08(integers, typed, e); CHECK(typed%MPI_TAG == 9)
        typed%MPI_SOURCE = 8
        call MPI_Status_f082f(typed, integers, e); CHECK(integers(MPI_SOURCE) == 8)
    end block
#endif
end subroutine
#endif
