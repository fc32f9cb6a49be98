/* What the tests of MPI-IO share. */
#ifndef FILES_H
#define FILES_H

#include "check.h"
#include <fcntl.h>
#include <unistd.h>

/* The one file of a test, in a folder of its own. */
static char folder[1024], path[1100];

static inline void start_files(void) {
    start();
    snprintf(folder, sizeof folder, "%s/tramline-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (rank == 0) CHECK(mkdtemp(folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD);
    snprintf(path, sizeof path, "%s/a file: é", folder);
}

/* Also shows that nothing was left behind. */
static inline int finish_files(void) {
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK(!rmdir(folder));
    return finish();
}

/* An empty file that goes when it is closed. */
static inline MPI_File scratch(MPI_Info info) {
    MPI_File file;
    int mode = MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_EQ(MPI_File_open(WORLD, path, mode, info, &file), MPI_SUCCESS);
    return file;
}

/* Reads the file without MPI, after every rank's writes and before any more. Gives the length. */
static inline long peek(void *bytes, size_t room) {
    MPI_Barrier(WORLD);
    int descriptor = open(path, O_RDONLY);
    long length = read(descriptor, bytes, room);
    CHECK(length >= 0 && !close(descriptor));
    MPI_Barrier(WORLD);
    return length;
}

#endif
