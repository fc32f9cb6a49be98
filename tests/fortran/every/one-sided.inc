subroutine windows
    character(MPI_MAX_OBJECT_NAME) :: name
    HANDLE(MPI_Win) :: win
    HANDLE(MPI_Group) :: group
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Errhandler) :: handler, got
    type(c_ptr) :: memory, found
    integer, pointer, asynchronous :: x(:)
    integer(A) :: value, address, base
    integer(K) :: unit
    integer :: key, n
    call MPI_Alloc_mem(16_A, no_info, memory, e)
    call c_f_pointer(memory, x, [4])
    call MPI_Get_address(x, address, e)
    call MPI_Win_create(x, 16_A, 4_K, no_info, world, win, e)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, base, flag, e); CHECK(flag .and. base == address)
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag, e); CHECK(flag .and. value == 16)
    call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, flag, e); CHECK(flag .and. value == 4)
    call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, flag, e); CHECK(value == MPI_WIN_FLAVOR_CREATE)
    call MPI_Win_get_attr(win, MPI_WIN_MODEL, value, flag, e); CHECK(value == MPI_WIN_UNIFIED)
    call MPI_Win_create_keyval(MPI_WIN_DUP_FN, MPI_WIN_NULL_DELETE_FN, key, 0_A, e)
    call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_win, key, 1_A, e)
    call MPI_Win_set_attr(win, key, 8_A, e)
    call MPI_Win_get_attr(win, key, value, flag, e); CHECK(flag .and. value == 8)
    call MPI_Win_delete_attr(win, key, e); CHECK(all(seen == [NUMBER(win), key, 9]))
    call MPI_Win_free_keyval(key, e); CHECK(key == MPI_KEYVAL_INVALID)
    call MPI_Win_set_name(win, 'pane ', e)
    call MPI_Win_get_name(win, name, n, e); CHECK(name == 'pane' .and. n == 4)
    call MPI_Win_get_group(win, group, e); CHECK(holds(group, [0, 1]))
    call MPI_Win_get_info(win, info, e)
    call MPI_Info_set(info, 'accumulate_ordering', 'none', e)
    call MPI_Win_set_info(win, info, e)
    call MPI_Win_get_info(win, info, e); CHECK(value_of(info, 'accumulate_ordering') == 'none')
    call MPI_Win_create_errhandler(on_win_error, handler, e)
    call MPI_Win_set_errhandler(win, handler, e)
    call MPI_Win_get_errhandler(win, got, e); CHECK(got == handler)
    call MPI_Win_call_errhandler(win, MPI_ERR_WIN, e); CHECK(all(seen == [NUMBER(win), MPI_ERR_WIN, 0]))
    call MPI_Win_free(win, e); CHECK(win == MPI_WIN_NULL)

    call MPI_Win_create_dynamic(no_info, self, win, e)
    call MPI_Win_attach(win, x, 16_A, e)
    call MPI_Win_fence(0, win, e)
    call MPI_Put(peer, 1_K, ints, 0, address + 4, 1_K, ints, win, e)
    call MPI_Win_fence(0, win, e); CHECK(x(2) == peer)
    call MPI_Win_detach(win, x, e)
    call MPI_Win_free(win, e)
    call MPI_Free_mem(x, e)

    call MPI_Win_allocate_shared(24_A, 8_K, no_info, self, memory, win, e)
    call MPI_Win_shared_query(win, 0, value, unit, found, e); CHECK(value == 24 .and. unit == 8 .and. transfer(found, 0_A) == transfer(memory, 0_A))
    call MPI_Win_free(win, e)
#ifndef USE_F08
    call MPI_Alloc_mem(16_A, no_info, address, e)
    call c_f_pointer(transfer(address, memory), x, [4])
    call MPI_Free_mem(x, e)
    call MPI_Win_allocate(8_A, 4, no_info, self, address, win, e)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag, e); CHECK(value == address)
    call MPI_Win_free(win, e)
    call MPI_Win_allocate_shared(8_A, 4, no_info, self, address, win, e)
    call MPI_Win_shared_query(win, 0, value, unit, base, e); CHECK(base == address)
    call MPI_Win_free(win, e)
#endif
end subroutine

subroutine transfers
    HANDLE(MPI_Win) :: win
    HANDLE(MPI_Group) :: both, other
    HANDLE(MPI_Request) :: request
    type(c_ptr) :: memory
    integer, pointer, asynchronous :: x(:)
    integer, asynchronous :: got, three, nine
    three = 3; nine = 9
    call MPI_Win_allocate(8_A, 4_K, no_info, world, memory, win, e)
    call c_f_pointer(memory, x, [2])
    x = [0, me]
    call MPI_Win_fence(MPI_MODE_NOPRECEDE, win, e)
    call MPI_Get(got, 1_K, ints, peer, 1_A, 1_K, ints, win, e)
    call MPI_Accumulate(three, 1_K, ints, peer, 0_A, 1_K, ints, MPI_SUM, win, e)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, e); CHECK(got == peer .and. x(1) == 3)
    call MPI_Barrier(world, e)

    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win, e)
    call MPI_Get_accumulate(three, 1_K, ints, got, 1_K, ints, peer, 0_A, 1_K, ints, MPI_SUM, win, e)
    call MPI_Win_flush(peer, win, e); CHECK(got == 3)
    call MPI_Fetch_and_op(three, got, ints, peer, 0_A, MPI_SUM, win, e)
    call MPI_Win_flush_local(peer, win, e); CHECK(got == 6)
    call MPI_Compare_and_swap(three, nine, got, ints, peer, 0_A, win, e)
    call MPI_Win_unlock(peer, win, e); CHECK(got == 9)
    call MPI_Barrier(world, e)

    call MPI_Win_lock_all(0, win, e)
    call MPI_Rput(nine, 1_K, ints, peer, 1_A, 1_K, ints, win, request, e); call finish(request)
    call MPI_Win_flush_all(win, e)
    call MPI_Rget(got, 1_K, ints, peer, 1_A, 1_K, ints, win, request, e); call finish(request); CHECK(got == 9)
    call MPI_Raccumulate(nine, 1_K, ints, peer, 0_A, 1_K, ints, MPI_SUM, win, request, e); call finish(request)
    call MPI_Rget_accumulate(nine, 1_K, ints, got, 1_K, ints, peer, 0_A, 1_K, ints, MPI_NO_OP, win, request, e)
    call MPI_Win_flush_local_all(win, e); call finish(request); CHECK(got == 12)
    call MPI_Win_sync(win, e)
    call MPI_Win_unlock_all(win, e)
    call MPI_Barrier(world, e)

    call MPI_Comm_group(world, both, e)
    call MPI_Group_incl(both, 1, [peer], other, e)
    call MPI_Win_post(other, 0, win, e)
    call MPI_Win_start(other, 0, win, e)
    call MPI_Put(peer, 1_K, ints, peer, 0_A, 1_K, ints, win, e)
    call MPI_Win_complete(win, e)
    flag = .false.
    do while (me == 0 .and. .not. flag)
        call MPI_Win_test(win, flag, e)
    end do
    if (me == 1) call MPI_Win_wait(win, e)
    CHECK(x(1) == me)
    call MPI_Win_free(win, e)
end subroutine
