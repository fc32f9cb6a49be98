subroutine environment
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: text
    integer :: major, minor, length
    double precision :: began
    HANDLE(MPI_Comm) :: parent
    call MPI_Initialized(flag, e); CHECK(flag)
    call MPI_Finalized(flag, e); CHECK(.not. flag)
    call MPI_Is_thread_main(flag, e); CHECK(flag)
    call MPI_Get_version(major, minor, e); CHECK(major == 5 .and. minor == 0 .or. major == MPI_VERSION .and. minor == MPI_SUBVERSION)
    text = repeat('x', len(text))
    call MPI_Get_library_version(text, length, e); CHECK(text(:9) == 'Tramline ' .and. len_trim(text) == length)
    call MPI_Get_processor_name(text, length, e); CHECK(length > 0 .and. len_trim(text) == length)
    call MPI_Comm_get_parent(parent, e); CHECK(parent == MPI_COMM_NULL)
    call MPI_Pcontrol(1)
    began = MPI_Wtime()
    call MPI_Barrier(world, e)
    began = MPI_Wtime() - began; CHECK(began > 0 .and. began < 60)
    began = MPI_Wtick(); CHECK(began > 0 .and. began < 1d-2)
#if STANDARD >= 50
    block
        HANDLE(MPI_Info) :: info
        logical :: yes, no
        call MPI_Abi_get_version(major, minor, e); CHECK(major == MPI_ABI_VERSION .and. minor == MPI_ABI_SUBVERSION)
        call MPI_Abi_get_info(info, e); CHECK(value_of(info, 'mpi_aint_size') == '8')
        call MPI_Info_free(info, e)
        call MPI_Abi_get_fortran_booleans(4, yes, no, flag, e); CHECK(flag .and. yes .and. .not. no)
        call MPI_Abi_get_fortran_info(info, e); CHECK(value_of(info, 'mpi_integer_size') == '4')
        call MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN, e)
        call MPI_Abi_set_fortran_info(info, e); CHECK(failed_with(MPI_ERR_ABI))
        call MPI_Abi_set_fortran_booleans(4, yes, no, e); CHECK(failed_with(MPI_ERR_ABI))
        call MPI_Comm_set_errhandler(self, MPI_ERRORS_ARE_FATAL, e)
        call MPI_Info_free(info, e)
        call MPI_Get_hw_resource_info(info, e); CHECK(info /= no_info)
        call MPI_Info_free(info, e)
        call MPI_Info_create_env(info, e); CHECK(value_of(info, 'maxprocs') == '2')
        call MPI_Info_free(info, e)
    end block
#endif
end subroutine

function value_of(info, key) result(value)
    HANDLE(MPI_Info) :: info
    character(*) :: key
    character(40) :: value
    logical :: found
    value = 'none'
    call MPI_Info_get(info, key, len(value), value, found, e)
end function

subroutine errors
    character(MPI_MAX_ERROR_STRING) :: text
    integer :: class, code, found, length
    HANDLE(MPI_Errhandler) :: handler, got
    HANDLE(MPI_Comm) :: comm
    call MPI_Add_error_class(class, e)
    call MPI_Add_error_code(class, code, e)
    call MPI_Error_class(code, found, e); CHECK(found == class .and. class > MPI_ERR_IO)
    call MPI_Add_error_string(code, ' out of tea   ', e)
    call MPI_Error_string(code, text, length, e); CHECK(text == ' out of tea' .and. length == 11)

    call MPI_Comm_dup(world, comm, e)
    call MPI_Comm_create_errhandler(on_comm_error, handler, e)
    call MPI_Comm_set_errhandler(comm, handler, e)
    call MPI_Comm_get_errhandler(comm, got, e); CHECK(got == handler)
    call MPI_Errhandler_free(got, e); CHECK(got == MPI_ERRHANDLER_NULL)
    call MPI_Errhandler_free(handler, e)
    call MPI_Comm_call_errhandler(comm, code, e); CHECK(all(seen == [NUMBER(comm), code, 0]))
    call MPI_Send(me, 1_K, ints, 99, 0, comm, e); CHECK(failed_with(MPI_ERR_RANK)); CHECK(seen(2) == MPI_ERR_RANK)
    call MPI_Comm_free(comm, e)
#if STANDARD >= 50
    call MPI_Remove_error_string(code, e)
    call MPI_Error_string(code, text, length, e); CHECK(text == '' .and. length == 0)
    call MPI_Remove_error_code(code, e)
    call MPI_Remove_error_class(class, e)
    call MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN, e)
    call MPI_Error_class(code, found, e); CHECK(failed_with(MPI_ERR_ARG))
    call MPI_Comm_set_errhandler(self, MPI_ERRORS_ARE_FATAL, e)
#endif
end subroutine

subroutine infos
    HANDLE(MPI_Info) :: info, twin
    character(MPI_MAX_INFO_KEY) :: key
    character(8) :: value
    integer :: n
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  colour ', '  deep red ', e)
    call MPI_Info_set(info, 'size', 'big', e)
    call MPI_Info_dup(info, twin, e)
    call MPI_Info_delete(info, ' size ', e)
    call MPI_Info_get_nkeys(info, n, e); CHECK(n == 1)
    call MPI_Info_get_nthkey(twin, 1, key, e); CHECK(key == 'size')
    call MPI_Info_get_valuelen(info, 'colour', n, flag, e); CHECK(flag .and. n == 8)
    call MPI_Info_get(info, 'colour', 8, value, flag, e); CHECK(flag .and. value == 'deep red')
    call MPI_Info_get(info, 'colour', 3, value, flag, e); CHECK(flag .and. value == 'dee')
    call MPI_Info_get(info, 'size', 8, value, flag, e); CHECK(.not. flag .and. value == 'dee')
#if STANDARD >= 40
    n = 0
    call MPI_Info_get_string(info, 'colour', n, value, flag, e); CHECK(flag .and. n == 8 .and. value == 'dee')
    call MPI_Info_get_string(info, 'colour', n, value, flag, e); CHECK(flag .and. n == 8 .and. value == 'deep red')
    n = 6
    call MPI_Info_get_string(info, 'colour', n, value, flag, e); CHECK(n == 8 .and. value == 'deep r')
    call MPI_Info_get_string(info, 'size', n, value, flag, e); CHECK(.not. flag .and. n == 8)
#endif
    call MPI_Info_free(twin, e)
    call MPI_Info_free(info, e); CHECK(info == no_info)
end subroutine

subroutine attributes
    integer(A), parameter :: big = 2_A**40
    character(MPI_MAX_OBJECT_NAME) :: name
    HANDLE(MPI_Comm) :: comm, twin
    HANDLE(MPI_Datatype) :: datatype, duplicate
    integer :: key, kept, dropped, length, number
    integer(A) :: value
    call MPI_Comm_get_attr(world, MPI_TAG_UB, value, flag, e); CHECK(flag .and. value == huge(0))
    call MPI_Comm_get_attr(world, MPI_HOST, value, flag, e); CHECK(flag .and. value == MPI_PROC_NULL)

    call MPI_Comm_dup(world, comm, e)
    call MPI_Comm_create_keyval(copy_comm, delete_comm, key, big, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, kept, 0_A, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped, 0_A, e)
    call MPI_Comm_set_attr(comm, key, 5_A, e)
    call MPI_Comm_set_attr(comm, kept, -big, e)
    call MPI_Comm_set_attr(comm, dropped, 7_A, e)
    call MPI_Comm_dup(comm, twin, e); CHECK(all(seen == [integer(A) :: NUMBER(comm), key, big]))
    call MPI_Comm_get_attr(twin, key, value, flag, e); CHECK(flag .and. value == big + 5)
    call MPI_Comm_get_attr(twin, kept, value, flag, e); CHECK(flag .and. value == -big)
    call MPI_Comm_get_attr(twin, dropped, value, flag, e); CHECK(.not. flag)
    call MPI_Comm_delete_attr(twin, key, e); CHECK(all(seen == [integer(A) :: NUMBER(twin), key, 2 * big + 5]))
    call MPI_Comm_free_keyval(key, e); CHECK(key == MPI_KEYVAL_INVALID)
    call MPI_Comm_set_name(comm, ' a name  ', e)
    call MPI_Comm_get_name(comm, name, length, e); CHECK(name == ' a name' .and. length == 7)
    call MPI_Comm_free(twin, e)
    call MPI_Comm_free(comm, e); CHECK(seen(3) == big + 5)

    call MPI_Type_dup(ints, datatype, e)
    call MPI_Type_create_keyval(copy_type, delete_type, key, 10_A, e)
    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, kept, 0_A, e)
    call MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, dropped, 0_A, e)
    call MPI_Type_set_attr(datatype, key, 1_A, e)
    call MPI_Type_set_attr(datatype, kept, big, e)
    call MPI_Type_set_attr(datatype, dropped, 3_A, e)
    call MPI_Type_dup(datatype, duplicate, e); CHECK(all(seen == [NUMBER(datatype), key, 10]))
    call MPI_Type_get_attr(duplicate, key, value, flag, e); CHECK(flag .and. value == 11)
    call MPI_Type_get_attr(duplicate, kept, value, flag, e); CHECK(flag .and. value == big)
    call MPI_Type_get_attr(duplicate, dropped, value, flag, e); CHECK(.not. flag)
    number = NUMBER(duplicate)
    call MPI_Type_free(duplicate, e); CHECK(all(seen == [number, key, 21]))
    call MPI_Type_delete_attr(datatype, key, e); CHECK(seen(3) == 11)
    call MPI_Type_free_keyval(key, e); CHECK(key == MPI_KEYVAL_INVALID)
    call MPI_Type_set_name(datatype, 'mine', e)
    call MPI_Type_get_name(datatype, name, length, e); CHECK(name == 'mine' .and. length == 4)
    call MPI_Type_get_name(MPI_DOUBLE_PRECISION, name, length, e); CHECK(name == 'MPI_DOUBLE_PRECISION')
    call MPI_Type_free(datatype, e)
end subroutine

#if STANDARD >= 50
subroutine sessions
    HANDLE(MPI_Session) :: session
    HANDLE(MPI_Errhandler) :: handler, got
    HANDLE(MPI_Group) :: group, own, other
    HANDLE(MPI_Comm) :: comm, inter
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Request) :: request
    character(MPI_MAX_PSET_NAME_LEN) :: name
    integer, asynchronous :: space(200)
    integer :: n
    integer(K) :: bytes
    DETACHED :: address
    call MPI_Session_create_errhandler(on_session_error, handler, e)
    call MPI_Session_init(no_info, MPI_ERRORS_RETURN, session, e)
    call MPI_Session_set_errhandler(session, handler, e)
    call MPI_Session_get_errhandler(session, got, e); CHECK(got == handler)
    call MPI_Session_call_errhandler(session, MPI_ERR_IO, e); CHECK(all(seen == [NUMBER(session), MPI_ERR_IO, 0]))
    call MPI_Session_get_info(session, info, e); CHECK(value_of(info, 'mpi_memory_alloc_kinds') == 'mpi,system')
    call MPI_Info_free(info, e)
    call MPI_Session_get_num_psets(session, no_info, n, e); CHECK(n == 2)
    name = 'untouched'; n = 0
    call MPI_Session_get_nth_pset(session, no_info, 0, n, name, e); CHECK(n == 11 .and. name == 'untouched')
    call MPI_Session_get_nth_pset(session, no_info, 0, n, name, e); CHECK(n == 11 .and. name == 'mpi://WORLD')
    call MPI_Session_get_pset_info(session, name, info, e); CHECK(value_of(info, 'mpi_size') == '2')
    call MPI_Info_free(info, e)
    call MPI_Group_from_session_pset(session, name, group, e)
    call MPI_Comm_create_from_group(group, 'a tag' // repeat(' ', me), no_info, MPI_ERRORS_ARE_FATAL, comm, e)
    call MPI_Comm_size(comm, n, e); CHECK(n == 2)
    call MPI_Group_incl(group, 1, [me], own, e)
    call MPI_Group_incl(group, 1, [peer], other, e)
    call MPI_Intercomm_create_from_groups(own, 0, other, 0, 'across', no_info, MPI_ERRORS_ARE_FATAL, inter, e)
    call MPI_Comm_test_inter(inter, flag, e); CHECK(flag)

    call MPI_Session_attach_buffer(session, space, 800_K, e)
    call MPI_Bsend(me, 1_K, ints, peer, 0, comm, e)
    call MPI_Recv(n, 1_K, ints, peer, 0, comm, MPI_STATUS_IGNORE, e); CHECK(n == peer)
    call MPI_Session_flush_buffer(session, e)
    call MPI_Session_iflush_buffer(session, request, e); call finish(request)
    call MPI_Session_detach_buffer(session, address, bytes, e); CHECK(bytes == 800)
    call MPI_Comm_free(inter, e)
    call MPI_Comm_disconnect(comm, e); CHECK(comm == MPI_COMM_NULL)
    call MPI_Session_finalize(session, e); CHECK(session == MPI_SESSION_NULL)
end subroutine

! tests/fortran/mixed.F90 checks what spawning passes to C.
subroutine processes
    character(MPI_MAX_PORT_NAME) :: port, found
    character(16) :: service
    HANDLE(MPI_Comm) :: comm
    integer :: codes(2)
    write (service, '(a, i0)') 'service ', me
    call MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN, e)
    call MPI_Open_port(no_info, port, e); CHECK(port(1:9) == 'tramline/')
    call MPI_Publish_name(service, no_info, port, e); CHECK(e == MPI_SUCCESS)
    call MPI_Lookup_name(service, no_info, found, e); CHECK(found == port)
    call MPI_Unpublish_name(service, no_info, port, e); CHECK(e == MPI_SUCCESS)
    call MPI_Close_port(port, e); CHECK(e == MPI_SUCCESS)
    call MPI_Comm_accept(port, no_info, 0, self, comm, e); CHECK(failed_with(MPI_ERR_PORT))
    call MPI_Comm_connect(port, no_info, 0, self, comm, e); CHECK(failed_with(MPI_ERR_PORT))
    call MPI_Comm_join(-1, comm, e); CHECK(failed_with(MPI_ERR_ARG))
    call MPI_Comm_spawn('./x', MPI_ARGV_NULL, 2, no_info, 0, self, comm, codes, e); CHECK(failed_with(MPI_ERR_SPAWN))
    CHECK(all(codes == MPI_ERR_SPAWN))
    call MPI_Comm_spawn_multiple(1, ['./x'], MPI_ARGVS_NULL, [1], [no_info], 0, self, comm, MPI_ERRCODES_IGNORE, e)
    CHECK(failed_with(MPI_ERR_SPAWN))
    call MPI_Comm_set_errhandler(self, MPI_ERRORS_ARE_FATAL, e)
end subroutine
#endif

#if !defined USE_F08 && STANDARD >= 50
! The functions whose addresses and attributes are default integers.
subroutine mpi1
    integer :: comm, twin, key, kept, dropped, value, handler, got, datatype, pair(2), first, second
    integer(A) :: wide
    call MPI_Attr_get(world, MPI_TAG_UB, value, flag, e); CHECK(flag .and. value == huge(0))
    call MPI_Comm_dup(world, comm, e)
    call MPI_Keyval_create(copy_mpi1, delete_mpi1, key, -10, e)
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, kept, 0, e)
    call MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, dropped, 0, e)
    call MPI_Attr_put(comm, key, 3, e)
    call MPI_Attr_put(comm, kept, -4, e)
    call MPI_Attr_put(comm, dropped, 5, e)
    call MPI_Comm_dup(comm, twin, e)
    call MPI_Comm_get_attr(twin, key, wide, flag, e); CHECK(flag .and. wide == -7)
    call MPI_Attr_get(twin, kept, value, flag, e); CHECK(flag .and. value == -4)
    call MPI_Attr_get(twin, dropped, value, flag, e); CHECK(.not. flag)
    call MPI_Attr_delete(twin, key, e); CHECK(all(seen == [twin, key, -17]))
    call MPI_Keyval_free(key, e); CHECK(key == MPI_KEYVAL_INVALID)
    call MPI_Errhandler_create(on_comm_error, handler, e)
    call MPI_Errhandler_set(comm, handler, e)
    call MPI_Errhandler_get(comm, got, e); CHECK(got == handler)
    call MPI_Comm_free(twin, e)
    call MPI_Comm_free(comm, e)

    call MPI_Address(pair(1), first, e)
    call MPI_Address(pair(2), second, e); CHECK(second - first == 4)
    call MPI_Type_hvector(2, 1, 12, ints, datatype, e)
    call MPI_Type_extent(datatype, value, e); CHECK(value == 16)
    call MPI_Type_hindexed(2, [1, 1], [-8, 4], ints, datatype, e)
    call MPI_Type_lb(datatype, value, e); CHECK(value == -8)
    call MPI_Type_struct(2, [1, 1], [0, 40], [ints, MPI_UB], datatype, e)
    call MPI_Type_ub(datatype, value, e); CHECK(value == 40)
end subroutine
#endif
