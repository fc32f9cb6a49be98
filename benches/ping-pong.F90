! Usage: ping-pong BYTES ROUNDS. As ping-pong.c, with the module that -DMODULE names: mpi or mpi_f08.
program ping_pong
    use MODULE
    implicit none
    character(20) :: word
    character, allocatable :: buffer(:)
    integer :: bytes, rounds, rank, round, e
    double precision :: began
    if (command_argument_count() /= 2) error stop 'usage: ping-pong BYTES ROUNDS'
    call get_command_argument(1, word)
    read (word, *) bytes
    call get_command_argument(2, word)
    read (word, *) rounds
    allocate (buffer(bytes + 1), source=' ')
    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    began = 0
    do round = -100, rounds - 1
        if (round == 0) began = MPI_Wtime()
        if (rank == 0) call MPI_Send(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, e)
        call MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
        if (rank == 1) call MPI_Send(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, e)
    end do
    if (rank == 0) print '(f0.4)', (MPI_Wtime() - began) * 1d6 / rounds / 2
    call MPI_Finalize(e)
end program
