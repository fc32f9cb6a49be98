/* Usage: clients PATH_0 PATH_1
 * Two ranks use one file, each by its own path: through two NFS clients, say. */
#include "../c/check.h"

#define IGNORE MPI_STATUS_IGNORE
static const char *path;

static MPI_File open_as(MPI_Comm comm, int mode) {
    MPI_File file;
    CHECK_EQ(MPI_File_open(comm, path, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    return file;
}

static void settle(MPI_File file) { MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file); }
static void put(MPI_File file, int index, int value) { MPI_File_write_at(file, 4 * index, &value, 1, MPI_INT, IGNORE); }

static int get(MPI_File file, int index) {
    int value = -1;
    MPI_File_read_at(file, 4 * index, &value, 1, MPI_INT, IGNORE);
    return value;
}

static MPI_Offset size_of(MPI_File file) {
    MPI_Offset size;
    MPI_File_get_size(file, &size);
    return size;
}

static void share(MPI_Comm comm) {
    MPI_File file = open_as(comm, MPI_MODE_RDWR | MPI_MODE_CREATE), reader = open_as(comm, MPI_MODE_RDONLY);
    MPI_File_set_size(file, 0), settle(file);
    MPI_File_set_size(file, 4096), settle(file);
    /* Each has the page in its cache, and writes every other word of it. */
    CHECK_EQ(get(file, 0), 0);
    MPI_Barrier(WORLD);
    for (int i = rank; i < 8; i += 2) put(file, i, 100 + i);
    settle(file);
    for (int i = 0; i < 8; i++) CHECK_EQ(get(file, i), 100 + i);

    /* Rank 1 only reads, while rank 0 changes and lengthens the file. */
    settle(reader);
    CHECK_EQ(get(reader, 0), 100);
    MPI_Barrier(WORLD);
    if (rank == 0) put(file, 0, 7), put(file, 2047, 8);
    settle(rank == 0 || comm == WORLD ? file : reader);
    if (comm == WORLD || rank == 0) MPI_File_sync(reader);
    CHECK_EQ(size_of(reader), 8192);
    CHECK(get(reader, 0) == 7 && get(reader, 2047) == 8);
    MPI_File_close(&reader), MPI_Barrier(WORLD);

    if (rank == 0 || comm == WORLD) MPI_File_set_size(file, 32);
    settle(file);
    CHECK_EQ(size_of(file), 32);
    MPI_Barrier(WORLD);
    /* Both write past the end, within one page. */
    put(file, 8 + rank, 108 + rank);
    MPI_File_close(&file), MPI_Barrier(WORLD);
    file = open_as(comm, MPI_MODE_RDONLY);
    for (int i = 1; i < 10; i++) CHECK_EQ(get(file, i), 100 + i);
    MPI_File_close(&file), MPI_Barrier(WORLD);
}

static void preallocate(void) {
    MPI_File file = open_as(WORLD, MPI_MODE_WRONLY);
    MPI_File_preallocate(file, 8), MPI_File_preallocate(file, MIB + 8);
    CHECK_EQ(size_of(file), MIB + 8);
    MPI_File_close(&file);
    file = open_as(WORLD, MPI_MODE_RDONLY);
    for (int i = 1; i < 12; i++) CHECK_EQ(get(file, i), i < 10 ? 100 + i : 0);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    start();
    CHECK(argc == 3 && ranks == 2);
    path = argv[1 + rank];
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    share(MPI_COMM_SELF);
    share(WORLD);
    preallocate();
    return finish();
}
