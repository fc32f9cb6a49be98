! Runs a collective's blocking, non-blocking and persistent forms. Each must leave `got` as `wanted`.
#define BLOCKING(name, wanted) got = start; call name(ARGUMENTS, e); CHECK(all(got == wanted))
#define IMMEDIATE(name, wanted) got = start; call name(ARGUMENTS, request, e); call finish(request); CHECK(all(got == wanted))
#if STANDARD >= 40
#define PERSISTENT(name, wanted) got = start; call name(ARGUMENTS, no_info, request, e); call run(request); CHECK(all(got == wanted))
#else
#define PERSISTENT(name, wanted) continue
#endif
#define FORMS(plain, immediate, persistent, wanted) BLOCKING(plain, wanted); IMMEDIATE(immediate, wanted); PERSISTENT(persistent, wanted)

subroutine collectives
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Datatype), asynchronous :: types(2)
    integer, asynchronous :: x(2), got(2)
    integer(K), asynchronous :: ones(2), swapped(2), bytes(2)
    integer :: start(2), wanted(2)
    x = [1, 2] + 10 * me; start = -1 - me
    ones = 1; swapped = [1, 0]; bytes = [4, 0]; types = ints
#define ARGUMENTS world
    FORMS(MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init, start)
#undef ARGUMENTS
#define ARGUMENTS got, 2_K, ints, 1, world
    FORMS(MPI_Bcast, MPI_Ibcast, MPI_Bcast_init, -2)
#undef ARGUMENTS
#define ARGUMENTS x, 1_K, ints, got, 1_K, ints, world
    wanted = [1, 11]
    FORMS(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, wanted)
    FORMS(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, wanted + me)
#undef ARGUMENTS
#define ARGUMENTS x, 1_K, ints, got, ones, swapped, ints, world
    wanted = [11, 1]
    FORMS(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, ones, swapped, ints, got, ones, swapped, ints, world
    FORMS(MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init, wanted + peer)
#undef ARGUMENTS
#define ARGUMENTS x, ones, bytes, types, got, ones, bytes, types, world
    FORMS(MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init, wanted + peer)
#undef ARGUMENTS
#define ARGUMENTS x, 1_K, ints, got, ones, swapped, ints, 1, world
    wanted = merge(wanted, start, me == 1)
    FORMS(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, 1_K, ints, got, 1_K, ints, 1, world
    wanted = merge([1, 11], start, me == 1)
    FORMS(MPI_Gather, MPI_Igather, MPI_Gather_init, wanted)
    wanted = [11 + me, start(2)]
    FORMS(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, ones, swapped, ints, got, 1_K, ints, 1, world
    wanted(1) = 11 + peer
    FORMS(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, got, ones, ints, MPI_SUM, world
    wanted(1) = 12 + 2 * me
    FORMS(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, got, 1_K, ints, MPI_SUM, world
    FORMS(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init, wanted)
    wanted(1) = 12
    FORMS(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, wanted)
    wanted(1) = 1 + 11 * me
    FORMS(MPI_Scan, MPI_Iscan, MPI_Scan_init, wanted)
    wanted(1) = merge(1, start(1), me == 1)
    FORMS(MPI_Exscan, MPI_Iexscan, MPI_Exscan_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, got, 2_K, ints, MPI_PROD, 1, world
    wanted = merge([11, 24], start, me == 1)
    FORMS(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, wanted)
#undef ARGUMENTS

    got = x
    call MPI_Allreduce(MPI_IN_PLACE, got, 2_K, ints, MPI_MAX, world, e); CHECK(all(got == [11, 12]))
    got = x
    call MPI_Alltoallw(MPI_IN_PLACE, ones, bytes, [MPI_DATATYPE_NULL], got, ones, bytes, types, world, e)
    CHECK(all(got == [11, 1] + peer))
#if defined USE_MPI && STANDARD >= 50
    call MPI_Alltoallv(MPI_IN_PLACE, 0, 0, MPI_DATATYPE_NULL, got, ones, swapped, ints, world, e); CHECK(all(got == x))
#endif
    call MPI_Allreduce(me == 0, flag, 1_K, MPI_LOGICAL, MPI_LOR, world, e); CHECK(flag)
    call MPI_Allreduce([5 - me, me], got, 1_K, MPI_2INTEGER, MPI_MINLOC, world, e); CHECK(all(got == [4, 1]))
end subroutine

#if !defined LARGE || STANDARD >= 50
subroutine operations
    HANDLE(MPI_Op) :: op
    integer :: got(2)
#ifdef LARGE
    call MPI_Op_create_c(append, .false., op, e)
#else
    call MPI_Op_create(append, .false., op, e)
#endif
    call MPI_Op_commutative(op, flag, e); CHECK(.not. flag)
    call MPI_Op_commutative(MPI_SUM, flag, e); CHECK(flag)
    call MPI_Allreduce([1, 3] + me, got, 2_K, ints, op, world, e); CHECK(all(got == [12, 34]))
    call MPI_Reduce_local([10, 20], got, 2_K, ints, op, e); CHECK(all(got == [112, 234]))
    call MPI_Op_free(op, e); CHECK(op == MPI_OP_NULL)
end subroutine
#endif

! On a line of two ranks, each has one neighbour. The block of the other side is left alone.
subroutine neighbourhoods
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Comm) :: line
    HANDLE(MPI_Datatype), asynchronous :: types(2)
    integer, asynchronous :: x(2), got(2)
    integer(K), asynchronous :: ones(2), places(2)
    integer(A), asynchronous :: bytes(2)
    integer :: start(2), wanted(2)
    call MPI_Cart_create(world, 1, [2], [.false.], .false., line, e)
    x = [1, 2] + 10 * me; start = -1
    ones = 1; places = [0, 1]; bytes = [0, 4]; types = ints
    wanted = merge([-1, 11], [1, -1], me == 0)
#define ARGUMENTS x, 1_K, ints, got, ones, places, ints, line
    FORMS(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, 1_K, ints, got, 1_K, ints, line
    FORMS(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init, wanted)
    wanted(1) = merge(-1, 2, me == 0)
    FORMS(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, ones, places, ints, got, ones, places, ints, line
    FORMS(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init, wanted)
#undef ARGUMENTS
#define ARGUMENTS x, ones, bytes, types, got, ones, bytes, types, line
    FORMS(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init, wanted)
    call MPI_Comm_free(line, e)

    wanted = [1 + 10 * peer, -1]
    call MPI_Graph_create(world, 2, [1, 2], [1, 0], .false., line, e)
    BLOCKING(MPI_Neighbor_alltoallw, wanted)
    call MPI_Comm_free(line, e)
    ! Only rank 0 sends.
    call MPI_Dist_graph_create_adjacent(world, me, [0], MPI_UNWEIGHTED, peer, [1], MPI_UNWEIGHTED, no_info, .false., line, e)
    wanted(1) = merge(1, -1, me == 1)
    BLOCKING(MPI_Neighbor_alltoallw, wanted)
    call MPI_Comm_free(line, e)
#undef ARGUMENTS
end subroutine
