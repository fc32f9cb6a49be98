! Whether a group has these ranks of the world. Frees it.
logical function holds(group, ranks)
    HANDLE(MPI_Group) :: group, everyone
    integer :: ranks(:), found(size(ranks)), n, i
    call MPI_Comm_group(world, everyone, e)
    call MPI_Group_size(group, n, e)
    call MPI_Group_translate_ranks(group, size(ranks), [(i, i = 0, size(ranks) - 1)], everyone, found, e)
    call MPI_Group_free(everyone, e)
    call MPI_Group_free(group, e)
    holds = n == size(ranks) .and. all(found == ranks) .and. group == MPI_GROUP_NULL
end function

! Whether a communicator compares with the world like this. Frees it.
logical function compares(comm, wanted)
    HANDLE(MPI_Comm) :: comm
    integer :: wanted, found
    call MPI_Comm_compare(comm, world, found, e)
    call MPI_Comm_free(comm, e)
    compares = found == wanted .and. comm == MPI_COMM_NULL
end function

subroutine groups
    HANDLE(MPI_Group) :: both, first, made
    integer :: n, ranges(3, 2)
    call MPI_Comm_group(world, both, e)
    call MPI_Group_incl(both, 1, [0], first, e)
    call MPI_Group_rank(first, n, e); CHECK(n == merge(0, MPI_UNDEFINED, me == 0))
    call MPI_Group_compare(both, first, n, e); CHECK(n == MPI_UNEQUAL)
    call MPI_Group_excl(both, 1, [0], made, e); CHECK(holds(made, [1]))
    call MPI_Group_union(first, both, made, e); CHECK(holds(made, [0, 1]))
    call MPI_Group_intersection(both, first, made, e); CHECK(holds(made, [0]))
    call MPI_Group_difference(both, first, made, e); CHECK(holds(made, [1]))
    call MPI_Group_difference(first, both, made, e); CHECK(made == MPI_GROUP_EMPTY)
    ranges = reshape([1, 1, 1, 0, 0, 1], [3, 2])
    call MPI_Group_range_incl(both, 2, ranges, made, e); CHECK(holds(made, [1, 0]))
    call MPI_Group_range_excl(both, 1, ranges, made, e); CHECK(holds(made, [0]))
end subroutine

subroutine communicators
    HANDLE(MPI_Comm), asynchronous :: comm
    HANDLE(MPI_Comm) :: inter
    HANDLE(MPI_Group) :: group
    HANDLE(MPI_Info) :: info, used
    HANDLE(MPI_Request) :: request
    integer :: n
    call MPI_Comm_group(world, group, e)
    call MPI_Comm_create(world, group, comm, e); CHECK(compares(comm, MPI_CONGRUENT))
    call MPI_Comm_create_group(world, group, 3, comm, e); CHECK(compares(comm, MPI_CONGRUENT))
    call MPI_Comm_split(world, 0, peer, comm, e); CHECK(compares(comm, MPI_SIMILAR))
    call MPI_Comm_split(world, MPI_UNDEFINED, 0, comm, e); CHECK(comm == MPI_COMM_NULL)
    call MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, no_info, comm, e)
    call MPI_Comm_size(comm, n, e); CHECK(compares(comm, merge(MPI_CONGRUENT, MPI_UNEQUAL, n == 2)))
    call MPI_Comm_idup(world, comm, request, e); call finish(request); CHECK(compares(comm, MPI_CONGRUENT))

    call MPI_Info_create(info, e)
    call MPI_Info_set(info, 'mpi_assert_no_any_tag', 'true', e)
#if STANDARD >= 40
    call MPI_Comm_idup_with_info(world, info, comm, request, e); call finish(request); CHECK(compares(comm, MPI_CONGRUENT))
#endif
    call MPI_Comm_dup_with_info(world, info, comm, e)
    call MPI_Comm_get_info(comm, used, e); CHECK(value_of(used, 'mpi_assert_no_any_tag') == 'true')
    call MPI_Info_set(info, 'mpi_assert_no_any_source', 'true', e)
    call MPI_Comm_set_info(comm, info, e)
    call MPI_Comm_get_info(comm, used, e); CHECK(value_of(used, 'mpi_assert_no_any_source') == 'true')
    call MPI_Comm_free(comm, e)

    call MPI_Intercomm_create(self, 0, world, peer, 4, inter, e)
    call MPI_Comm_test_inter(inter, flag, e); CHECK(flag)
    call MPI_Comm_remote_size(inter, n, e); CHECK(n == 1)
    call MPI_Comm_remote_group(inter, group, e); CHECK(holds(group, [peer]))
    n = me + 5
    call MPI_Bcast(n, 1_K, ints, merge(MPI_ROOT, 0, me == 0), inter, e); CHECK(n == 5)
    call MPI_Intercomm_merge(inter, me == 0, comm, e); CHECK(compares(comm, MPI_SIMILAR))
    call MPI_Comm_free(inter, e)
end subroutine

subroutine topologies
    HANDLE(MPI_Comm) :: comm, part
    integer :: n, m, dims(2), coords(2), weights(2), none(1)
    logical :: periods(2)
    dims = 0
    call MPI_Dims_create(2, 2, dims, e); CHECK(all(dims == [2, 1]))
    call MPI_Cart_map(world, 2, dims, [.true., .false.], n, e); CHECK(n == me)
    call MPI_Cart_create(world, 2, dims, [.true., .false.], .false., comm, e)
    call MPI_Topo_test(comm, n, e); CHECK(n == MPI_CART)
    call MPI_Cartdim_get(comm, n, e); CHECK(n == 2)
    call MPI_Cart_get(comm, 2, dims, periods, coords, e); CHECK(periods(1) .and. .not. periods(2) .and. coords(1) == me)
    call MPI_Cart_coords(comm, 1, 2, coords, e); CHECK(all(coords == [1, 0]))
    call MPI_Cart_rank(comm, [3, 0], n, e); CHECK(n == 1)
    call MPI_Cart_shift(comm, 1, 1, n, m, e); CHECK(n == MPI_PROC_NULL .and. m == MPI_PROC_NULL)
    call MPI_Cart_sub(comm, [.false., .true.], part, e); CHECK(compares(part, MPI_UNEQUAL))
    call MPI_Comm_free(comm, e)

    call MPI_Graph_map(world, 2, [1, 2], [1, 0], n, e); CHECK(n == me)
    call MPI_Graph_create(world, 2, [1, 2], [1, 0], .false., comm, e)
    call MPI_Graphdims_get(comm, n, m, e); CHECK(n == 2 .and. m == 2)
    call MPI_Graph_get(comm, 2, 2, dims, coords, e); CHECK(all(dims == [1, 2]) .and. all(coords == [1, 0]))
    call MPI_Graph_neighbors_count(comm, 0, n, e); CHECK(n == 1)
    call MPI_Graph_neighbors(comm, 0, 2, coords, e); CHECK(coords(1) == 1)
    call MPI_Comm_free(comm, e)

    if (me == 0) call MPI_Dist_graph_create(world, 1, [0], [1], [1], [7], no_info, .false., comm, e)
    if (me == 1) call MPI_Dist_graph_create(world, 0, none, none, none, MPI_WEIGHTS_EMPTY, no_info, .false., comm, e)
    call MPI_Dist_graph_neighbors_count(comm, n, m, flag, e); CHECK(flag .and. n == me .and. m == peer)
    call MPI_Dist_graph_neighbors(comm, n, dims, weights, m, coords, weights(2:), e); CHECK(weights(1 + peer) == 7)
    call MPI_Comm_free(comm, e)
    call MPI_Dist_graph_create(world, 1, [me], [1], [peer], MPI_UNWEIGHTED, no_info, .false., comm, e)
    call MPI_Dist_graph_neighbors_count(comm, n, m, flag, e); CHECK(.not. flag)
    call MPI_Dist_graph_neighbors(comm, 1, dims, MPI_UNWEIGHTED, 1, coords, MPI_UNWEIGHTED, e); CHECK(dims(1) == peer)
    call MPI_Comm_free(comm, e)
end subroutine
