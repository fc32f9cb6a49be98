! Opens a new file of integers, which goes when it is closed.
subroutine open_file(comm, file, representation)
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_File) :: file
    character(*) :: representation
    character(12) :: name
    name = merge('both', 'own' // achar(48 + me), comm == world)
    call MPI_File_open(comm, name, MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, no_info, file, e)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL, e)
    call MPI_File_set_view(file, 8_O, ints, ints, representation, no_info, e)
end subroutine

subroutine files
    character(MPI_MAX_DATAREP_STRING) :: representation
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Datatype) :: etype, filetype
    HANDLE(MPI_Group) :: group
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Errhandler) :: handler, got
    integer(O) :: offset
    integer(A) :: extent
    integer :: n
    call open_file(world, file, 'external32  ')
    inquire(file='both', exist=flag); CHECK(flag)
    call MPI_File_get_amode(file, n, e); CHECK(n == MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE)
    call MPI_File_get_group(file, group, e); CHECK(holds(group, [0, 1]))
    call MPI_File_get_view(file, offset, etype, filetype, representation, e)
    CHECK(offset == 8 .and. etype == ints .and. filetype == ints .and. representation == 'external32')
    call MPI_File_get_type_extent(file, ints, extent, e); CHECK(extent == 4)
    call MPI_File_get_info(file, info, e); CHECK(info /= no_info)
    call MPI_File_set_info(file, info, e)
    call MPI_File_set_atomicity(file, .true., e)
    call MPI_File_get_atomicity(file, flag, e); CHECK(flag)
    call MPI_File_set_size(file, 100_O, e)
    call MPI_File_preallocate(file, 200_O, e)
    call MPI_File_sync(file, e)
    call MPI_File_get_size(file, offset, e); CHECK(offset == 200)
    call MPI_File_seek(file, 2_O**33, MPI_SEEK_SET, e)
    call MPI_File_get_position(file, offset, e); CHECK(offset == 2_O**33)
    call MPI_File_get_byte_offset(file, 3_O, offset, e); CHECK(offset == 20)
    call MPI_File_seek_shared(file, 5_O, MPI_SEEK_CUR, e)
    call MPI_File_get_position_shared(file, offset, e); CHECK(offset == 5)
    call MPI_File_create_errhandler(on_file_error, handler, e)
    call MPI_File_set_errhandler(file, handler, e)
    call MPI_File_get_errhandler(file, got, e); CHECK(got == handler)
    call MPI_File_call_errhandler(file, MPI_ERR_IO, e); CHECK(all(seen == [NUMBER(file), MPI_ERR_IO, 0]))
    call MPI_File_close(file, e); CHECK(file == MPI_FILE_NULL)
    call MPI_File_delete('missing ', no_info, e); CHECK(failed_with(MPI_ERR_NO_SUCH_FILE))
end subroutine

#if !defined LARGE || STANDARD >= 50
! Writes 1 to 14 in a different way each, and reads them back likewise.
subroutine file_transfers
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer, asynchronous :: x(14), got(14)
    integer(K) :: n
    integer :: i
    x = [(i, i = 1, 14)]; got = 0
    call open_file(self, file, 'native')
    call MPI_File_write(file, x(1), 1_K, ints, status, e)
    call MPI_File_write_all(file, x(2), 1_K, ints, MPI_STATUS_IGNORE, e)
    call MPI_File_iwrite(file, x(3), 1_K, ints, request, e); call finish(request)
    call MPI_File_iwrite_all(file, x(4), 1_K, ints, request, e); call finish(request)
    call MPI_File_write_all_begin(file, x(5), 1_K, ints, e); call MPI_File_write_all_end(file, x(5), status, e)
    call MPI_File_write_at(file, 5_O, x(6), 1_K, ints, status, e)
    call MPI_File_write_at_all(file, 6_O, x(7), 1_K, ints, status, e)
    call MPI_File_iwrite_at(file, 7_O, x(8), 1_K, ints, request, e); call finish(request)
    call MPI_File_iwrite_at_all(file, 8_O, x(9), 1_K, ints, request, e); call finish(request)
    call MPI_File_write_at_all_begin(file, 9_O, x(10), 1_K, ints, e); call MPI_File_write_at_all_end(file, x(10), status, e)
    call MPI_File_seek_shared(file, 10_O, MPI_SEEK_SET, e)
    call MPI_File_write_shared(file, x(11), 1_K, ints, status, e)
    call MPI_File_iwrite_shared(file, x(12), 1_K, ints, request, e); call finish(request)
    call MPI_File_write_ordered(file, x(13), 1_K, ints, status, e)
    call MPI_File_write_ordered_begin(file, x(14), 1_K, ints, e); call MPI_File_write_ordered_end(file, x(14), status, e)

    call MPI_File_seek(file, 0_O, MPI_SEEK_SET, e)
    call MPI_File_read(file, got(1), 1_K, ints, status, e)
    call MPI_File_read_all(file, got(2), 1_K, ints, status, e)
    call MPI_File_iread(file, got(3), 1_K, ints, request, e); call finish(request)
    call MPI_File_iread_all(file, got(4), 1_K, ints, request, e); call finish(request)
    call MPI_File_read_all_begin(file, got(5), 1_K, ints, e); call MPI_File_read_all_end(file, got(5), status, e)
    call MPI_File_read_at(file, 5_O, got(6), 1_K, ints, status, e)
    call MPI_File_read_at_all(file, 6_O, got(7), 1_K, ints, status, e)
    call MPI_File_iread_at(file, 7_O, got(8), 1_K, ints, request, e); call finish(request)
    call MPI_File_iread_at_all(file, 8_O, got(9), 1_K, ints, request, e); call finish(request)
    call MPI_File_read_at_all_begin(file, 9_O, got(10), 1_K, ints, e); call MPI_File_read_at_all_end(file, got(10), status, e)
    call MPI_File_seek_shared(file, 10_O, MPI_SEEK_SET, e)
    call MPI_File_read_shared(file, got(11), 1_K, ints, status, e)
    call MPI_File_iread_shared(file, got(12), 1_K, ints, request, e); call finish(request)
    call MPI_File_read_ordered(file, got(13), 1_K, ints, status, e)
    call MPI_File_read_ordered_begin(file, got(14), 1_K, ints, e); call MPI_File_read_ordered_end(file, got(14), status, e)
    call MPI_Get_count(status, ints, n, e); CHECK(n == 1 .and. all(got == x))
    call MPI_File_close(file, e)
end subroutine
#endif

#if STANDARD >= 50
subroutine representations
    HANDLE(MPI_File) :: file
    integer :: got(2)
#ifdef LARGE
    call MPI_Register_datarep_c('shifted ', MPI_CONVERSION_FN_NULL_C, write_shifted, file_extent, 100_A, e)
#else
    call MPI_Register_datarep('shifted ', MPI_CONVERSION_FN_NULL, write_shifted, file_extent, 100_A, e)
#endif
    call open_file(self, file, 'shifted')
    call MPI_File_write_at(file, 0_O, [1, 2], 2_K, ints, MPI_STATUS_IGNORE, e)
    call MPI_File_read_at(file, 0_O, got, 2_K, ints, MPI_STATUS_IGNORE, e); CHECK(all(got == [101, 102]))
    call MPI_File_close(file, e)
end subroutine
#endif
