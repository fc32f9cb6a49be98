! Whether one item of a datatype picks these from the integers 0, 1, 2 and so on. Frees the datatype.
logical function picks(datatype, wanted)
    HANDLE(MPI_Datatype) :: datatype
    integer :: wanted(:), got(size(wanted)), i
    call MPI_Type_commit(datatype, e)
    call MPI_Sendrecv([(i, i = 0, 31)], 1_K, datatype, 0, 0, got, size(got, kind=K), ints, 0, 0, self, MPI_STATUS_IGNORE, e)
    call MPI_Type_free(datatype, e)
    picks = all(got == wanted) .and. datatype == MPI_DATATYPE_NULL
end function

subroutine constructors
    HANDLE(MPI_Datatype) :: t, types(3)
    integer(K) :: n(4)
    integer(A) :: addresses(2)
    integer :: combiner, integers(3)
    call MPI_Type_contiguous(2_K, ints, t, e); CHECK(picks(t, [0, 1]))
    call MPI_Type_vector(2_K, 1_K, 3_K, ints, t, e); CHECK(picks(t, [0, 3]))
    call MPI_Type_create_hvector(2_K, 1_K, 16_A, ints, t, e); CHECK(picks(t, [0, 4]))
    call MPI_Type_indexed(2_K, [1_K, 2_K], [5_K, 1_K], ints, t, e); CHECK(picks(t, [5, 1, 2]))
    call MPI_Type_create_hindexed(2_K, [1_K, 2_K], [8_A, 20_A], ints, t, e); CHECK(picks(t, [2, 5, 6]))
    call MPI_Type_create_indexed_block(2_K, 1_K, [7_K, 2_K], ints, t, e); CHECK(picks(t, [7, 2]))
    call MPI_Type_create_hindexed_block(2_K, 1_K, [4_A, 36_A], ints, t, e); CHECK(picks(t, [1, 9]))
    call MPI_Type_create_subarray(2, [4_K, 4_K], [2_K, 1_K], [1_K, 2_K], MPI_ORDER_FORTRAN, ints, t, e); CHECK(picks(t, [9, 10]))
    call MPI_Type_create_darray(2, 1, 1, [6_K], [MPI_DISTRIBUTE_CYCLIC], [MPI_DISTRIBUTE_DFLT_DARG], [2], MPI_ORDER_FORTRAN, ints, t, e)
    CHECK(picks(t, [1, 3, 5]))

    call MPI_Type_create_struct(2_K, [1_K, 1_K], [12_A, 0_A], [ints, MPI_2INTEGER], t, e)
    types = MPI_REAL
#ifdef LARGE
    block
        integer(K) :: counts(5)
        call MPI_Type_get_envelope(t, n(1), n(2), n(4), n(3), combiner, e); CHECK(all(n == [0, 0, 2, 5]))
        call MPI_Type_get_contents(t, 3_K, 2_K, 5_K, 3_K, integers, addresses, counts, types, e); CHECK(all(counts == [2, 1, 1, 12, 0]))
    end block
#else
    call MPI_Type_get_envelope(t, n(1), n(2), n(3), combiner, e); CHECK(all(n(:3) == [3, 2, 2]))
    call MPI_Type_get_contents(t, 3, 2, 3, integers, addresses, types, e); CHECK(all(integers == [2, 1, 1]) .and. addresses(1) == 12)
#endif
    CHECK(combiner == MPI_COMBINER_STRUCT .and. all(types == [ints, MPI_2INTEGER, MPI_REAL]))
    CHECK(picks(t, [3, 0, 1]))

    call MPI_Type_create_f90_integer(15, t, e)
    call MPI_Type_size(t, n(1), e); CHECK(n(1) * 8 == storage_size(int(0, selected_int_kind(15))))
    call MPI_Type_create_f90_real(12, MPI_UNDEFINED, t, e)
    call MPI_Type_size(t, n(1), e); CHECK(n(1) * 8 == storage_size(real(0, selected_real_kind(12))))
    call MPI_Type_create_f90_complex(5, 30, t, e)
    call MPI_Type_size(t, n(1), e); CHECK(n(1) * 8 == storage_size(cmplx(0, 0, selected_real_kind(5, 30))))
    call MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, t, e); CHECK(t == MPI_REAL8)
#if STANDARD >= 50
    call MPI_Type_get_value_index(ints, ints, t, e); CHECK(t == MPI_2INTEGER)
#endif
#ifndef MPIF_H
    call MPI_Sizeof(integers, combiner, e); CHECK(combiner == 4)
    call MPI_Sizeof((1., 2.), combiner, e); CHECK(combiner == 8)
    call MPI_Sizeof(1_2, combiner, e); CHECK(combiner == 2)
#endif
end subroutine

subroutine measures
    HANDLE(MPI_Datatype) :: t
    STATUS(status)
    integer(A) :: lb, extent, first, second, moved
    integer(MPI_COUNT_KIND) :: low, span
    integer(K) :: n
    integer, asynchronous :: pair(2)
    call MPI_Type_create_resized(ints, -4_A, 2_A**33, t, e)
    call MPI_Type_get_extent(t, lb, extent, e); CHECK(lb == -4 .and. extent == 2_A**33)
    call MPI_Type_get_extent_x(t, low, span, e); CHECK(low == -4 .and. span == 2_A**33)
    call MPI_Type_get_true_extent(t, lb, extent, e); CHECK(lb == 0 .and. extent == 4)
    call MPI_Type_get_true_extent_x(t, low, span, e); CHECK(low == 0 .and. span == 4)
    call MPI_Type_size_x(t, span, e); CHECK(span == 4)
    call MPI_Type_free(t, e)
#if STANDARD >= 50
    call MPI_Status_set_elements(status, ints, 5_K, e)
#else
    call MPI_Status_set_elements(status, ints, 5, e)
#endif
    call MPI_Get_elements(status, ints, n, e); CHECK(n == 5)
    call MPI_Status_set_elements_x(status, ints, 2_MPI_COUNT_KIND**33, e)
    call MPI_Get_elements_x(status, ints, span, e); CHECK(span == 2_A**33)

    call MPI_Get_address(MPI_BOTTOM, first, e); CHECK(first == 0)
    call MPI_Get_address(pair(1), first, e)
    call MPI_Get_address(pair(2), second, e)
    moved = MPI_Aint_diff(second, first); CHECK(moved == 4)
    moved = MPI_Aint_add(first, 4_A); CHECK(moved == second)
    call MPI_Type_create_hindexed(1_K, [1_K], [second], ints, t, e)
    call MPI_Type_commit(t, e)
    pair = me
    call MPI_F_sync_reg(pair)
    call MPI_Bcast(MPI_BOTTOM, 1_K, t, 1, world, e)
    call MPI_F_sync_reg(pair); CHECK(all(pair == [me, 1]))
    call MPI_Type_free(t, e)
end subroutine

subroutine packing
    character(16) :: packed
    integer(K) :: position, bytes
    integer(A) :: place, length
    integer :: got(2)
    call MPI_Pack_size(2_K, ints, world, bytes, e); CHECK(bytes == 8)
    position = 0
    call MPI_Pack([3, 4], 2_K, ints, packed, 16_K, position, world, e); CHECK(position == 8)
    position = 0
    call MPI_Unpack(packed, 16_K, position, got, 2_K, ints, world, e); CHECK(position == 8 .and. all(got == [3, 4]))
    call MPI_Pack_external_size('external32  ', 2_K, ints, length, e); CHECK(length == 8)
    place = 0
    call MPI_Pack_external('external32 ', [65, 6], 2_K, ints, packed, 16_A, place, e); CHECK(place == 8 .and. packed(4:4) == 'A')
    place = 0
    call MPI_Unpack_external('external32', packed, 16_A, place, got, 2_K, ints, e); CHECK(all(got == [65, 6]))
end subroutine
