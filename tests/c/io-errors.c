/* MPI-IO's errors and hints. A collective that fails on one rank returns on all.
 * ranks: 3
 * setups: first */
#include "files.h"
#include <sys/stat.h>

#define IGNORE MPI_STATUS_IGNORE
#define NONE MPI_INFO_NULL

static void opening(void) {
    const int create = MPI_MODE_RDWR | MPI_MODE_CREATE;
    MPI_File file, other;
    CHECK_ERROR(MPI_File_open(WORLD, path, MPI_MODE_RDONLY, NONE, &file), MPI_ERR_NO_SUCH_FILE, "a file: é");
    CHECK(file == MPI_FILE_NULL);
    CHECK_ERROR(MPI_File_delete(path, NONE), MPI_ERR_NO_SUCH_FILE, "cannot delete");
    CHECK_ERROR(MPI_File_open(WORLD, folder, MPI_MODE_RDONLY, NONE, &file), MPI_ERR_BAD_FILE, "directory");
    CHECK_ERROR(MPI_File_open(WORLD, path, MPI_MODE_CREATE, NONE, &file), MPI_ERR_AMODE, "exactly one");
    CHECK_ERROR(MPI_File_open(WORLD, path, MPI_MODE_RDONLY | MPI_MODE_CREATE, NONE, &file), MPI_ERR_AMODE, "RDONLY");
    CHECK_ERROR(MPI_File_open(WORLD, path, rank ? create : MPI_MODE_RDWR, NONE, &file), MPI_ERR_NOT_SAME, "mode");
    CHECK_ERROR(MPI_File_open(WORLD, rank == 1 ? NULL : path, create, NONE, &file), MPI_ERR_ARG, "filename");
    CHECK(access(path, F_OK));
    file = scratch(NONE);
    CHECK_ERROR(MPI_File_open(WORLD, path, create | MPI_MODE_EXCL, NONE, &other), MPI_ERR_FILE_EXISTS, "exists");
    char elsewhere[sizeof path + 1];
    snprintf(elsewhere, sizeof elsewhere, "%s%s", path, rank == 2 ? "2" : "");
    CHECK_ERROR(MPI_File_open(WORLD, elsewhere, create, NONE, &other), MPI_ERR_NO_SUCH_FILE, "the same file");
    other = file, MPI_File_close(&file);
    CHECK_ERROR(MPI_File_sync(other), MPI_ERR_FILE, "freed");
}

static void modes(void) {
    MPI_File owner = scratch(NONE), file;
    int value = 0;
    MPI_File_open(WORLD, path, MPI_MODE_RDONLY, NONE, &file);
    CHECK_ERROR(MPI_File_write(file, &value, 1, MPI_INT, IGNORE), MPI_ERR_READ_ONLY, "reading only");
    CHECK_ERROR(MPI_File_set_size(file, 1), MPI_ERR_READ_ONLY, "reading only");
    MPI_File_close(&file);
    MPI_File_open(WORLD, path, MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, NONE, &file);
    CHECK_ERROR(MPI_File_read_shared(file, &value, 1, MPI_INT, IGNORE), MPI_ERR_ACCESS, "writing only");
    CHECK_ERROR(MPI_File_write_at(file, 0, &value, 1, MPI_INT, IGNORE), MPI_ERR_UNSUPPORTED_OPERATION, "shared pointer");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", NONE), MPI_ERR_ARG, "DISPLACEMENT_CURRENT");
    MPI_File_close(&file), MPI_File_close(&owner);
}

static void arguments(void) {
    MPI_File file = scratch(NONE);
    MPI_Datatype backwards, empty;
    MPI_Offset size;
    int data[2] = {0, 0};
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards), MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&backwards), MPI_Type_commit(&empty);
    CHECK_ERROR(MPI_File_set_view(file, 8, MPI_INT, rank ? MPI_INT : backwards, "native", NONE),
                rank ? MPI_ERR_ARG : MPI_ERR_TYPE, "must not decrease");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", NONE), MPI_ERR_TYPE, "whole number");
    CHECK_ERROR(MPI_File_set_view(file, -2, MPI_INT, MPI_INT, "native", NONE), MPI_ERR_ARG, "-2");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "xdr", NONE), MPI_ERR_UNSUPPORTED_DATAREP, "xdr");
    MPI_File_set_view(file, 0, MPI_INT, empty, "native", NONE);
    CHECK_EQ(MPI_File_write_all(file, NULL, 0, MPI_INT, IGNORE), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_write(file, data, 1, MPI_INT, IGNORE), MPI_ERR_TYPE, "empty");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", NONE);
    CHECK_ERROR(MPI_File_write(file, data, 3, MPI_BYTE, IGNORE), MPI_ERR_TYPE, "3 bytes");
    CHECK_ERROR(MPI_File_write(file, data, -1, MPI_INT, IGNORE), MPI_ERR_COUNT, "-1");
    CHECK_ERROR(MPI_File_write_at(file, 1LL << 61, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG, "2^63");
    CHECK_ERROR(MPI_File_write_at_all(file, 1 - rank, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG, "offset -1");
    CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_END), MPI_ERR_ARG, "-1");
    CHECK_ERROR(MPI_File_seek_shared(file, rank, MPI_SEEK_SET), MPI_ERR_NOT_SAME, "offset");
    CHECK_ERROR(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME, "size");
    CHECK_ERROR(MPI_File_read_all_end(file, data, IGNORE), MPI_ERR_IO, "no matching");
    MPI_File_read_all_begin(file, data, 1, MPI_INT);
    CHECK_ERROR(MPI_File_write_all_begin(file, data, 1, MPI_INT), MPI_ERR_IO, "MPI_File_read_all_end");
    CHECK_EQ(MPI_File_read_all_end(file, data, IGNORE), MPI_SUCCESS);
    MPI_File_get_size(file, &size);
    CHECK_EQ(size, 0);
    MPI_File_close(&file);
}

static void views(void) {
    MPI_File file = scratch(NONE), reader;
    MPI_Datatype twice, swapped, etype, filetype;
    MPI_Offset at;
    char name[MPI_MAX_DATAREP_STRING];
    MPI_Type_vector(2, 1, 0, MPI_INT, &twice), MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, &swapped);
    MPI_Type_commit(&twice), MPI_Type_commit(&swapped);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, twice, "native", NONE), MPI_ERR_TYPE, "overlaps");
    CHECK_ERROR(MPI_File_set_view(file, 0, swapped, MPI_DOUBLE, "native", NONE), MPI_ERR_TYPE, "etype's");
    CHECK_ERROR(MPI_File_get_byte_offset(file, -1, &at), MPI_ERR_ARG, "negative");
    MPI_File_open(WORLD, path, MPI_MODE_RDONLY, NONE, &reader);
    CHECK_EQ(MPI_File_set_view(reader, 0, MPI_INT, twice, "native", NONE), MPI_SUCCESS);
    const char *names[][2] = {{"NATIVE", "native"}, {"Internal", "internal"}, {"EXTERNAL32", "external32"}};
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(MPI_File_set_view(file, 100 + i, MPI_INT, MPI_INT, names[i][0], NONE), MPI_SUCCESS);
        MPI_File_get_view(file, &at, &etype, &filetype, name);
        CHECK(at == 100 + i && !strcmp(name, names[i][1]));
    }
    MPI_File_close(&reader), MPI_File_close(&file);
}

/* Opening `name` gives the file `real`, and deleting `name` removes that. */
static void is_called(const char *name, const char *real) {
    MPI_File file;
    CHECK_EQ(MPI_File_open(WORLD, name, MPI_MODE_WRONLY | MPI_MODE_CREATE, NONE, &file), MPI_SUCCESS);
    CHECK(!access(real, F_OK));
    MPI_File_close(&file);
    if (rank == 0) CHECK(!MPI_File_delete(name, NONE) && access(real, F_OK));
    MPI_Barrier(WORLD);
}

static void prefixes(void) {
    CHECK(!chdir(folder));
    is_called("ufs:a", "a"), is_called("NFS:a:b", "a:b"), is_called("lustre:./a", "a");
    is_called("12:30", "12:30"), is_called("./ufs:a", "ufs:a");
    if (rank == 0) close(creat("ufs:old", 0600));
    MPI_Barrier(WORLD);
    is_called("ufs:old", "ufs:old");
}

/* The file is closed, and the datatypes freed, before the write has begun. */
static void closed_early(void) {
    MPI_File owner = scratch(NONE), file;
    MPI_Datatype turn, spread;
    MPI_Request request;
    int data[3] = {rank, -1, ranks + rank}, got[16];
    MPI_Type_create_resized(MPI_INT, 0, 4 * ranks, &turn), MPI_Type_vector(2, 1, 2, MPI_INT, &spread);
    MPI_Type_commit(&turn), MPI_Type_commit(&spread);
    MPI_File_open(WORLD, path, MPI_MODE_WRONLY, NONE, &file);
    MPI_File_set_view(file, 4 * rank, MPI_INT, turn, "native", NONE);
    MPI_File_iwrite_all(file, data, 1, spread, &request);
    MPI_Type_free(&turn), MPI_Type_free(&spread);
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
    CHECK_EQ(peek(got, sizeof got), 8 * ranks);
    for (int i = 0; i < 2 * ranks; i++) CHECK_EQ(got[i], i);
    CHECK_EQ(MPI_Wait(&request, IGNORE), MPI_SUCCESS);
    MPI_File_close(&owner);
}

/* In the collective, rank 0 writes for all. */
static void full_disk(void) {
    MPI_File file;
    MPI_Datatype turn;
    MPI_Request request;
    int data[2] = {1, 2};
    MPI_Type_create_resized(MPI_INT, 0, 4 * ranks, &turn), MPI_Type_commit(&turn);
    CHECK_EQ(MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, NONE, &file), MPI_SUCCESS);
    MPI_File_set_view(file, 4 * rank, MPI_INT, turn, "native", NONE);
    CHECK_ERROR(MPI_File_write(file, data, 2, MPI_INT, IGNORE), MPI_ERR_NO_SPACE, "/dev/full");
    CHECK_ERROR(MPI_File_write_all(file, data, 2, MPI_INT, IGNORE), MPI_ERR_NO_SPACE, rank ? "on rank 0" : "/dev/full");
    CHECK_EQ(MPI_File_iwrite_all(file, data, 2, MPI_INT, &request), MPI_SUCCESS);
    CHECK_ERROR(MPI_Wait(&request, IGNORE), MPI_ERR_NO_SPACE, "/dev/full");
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
}

static int hint_is(MPI_File file, const char *key, const char *expected) {
    char value[MPI_MAX_INFO_VAL + 1];
    int room = sizeof value, found;
    MPI_Info info;
    MPI_File_get_info(file, &info), MPI_Info_get_string(info, key, &room, value, &found), MPI_Info_free(&info);
    return expected ? found && !strcmp(value, expected) : !found;
}

static void hints(void) {
    MPI_Info info;
    struct stat about;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0600"), MPI_Info_set(info, "striping_factor", "4");
    MPI_Info_set(info, "cb_nodes", rank ? "1" : "99"), MPI_Info_set(info, "cb_buffer_size", "0");
    MPI_File file = scratch(info);
    CHECK(!stat(path, &about) && (about.st_mode & 0777) == 0600);
    CHECK(hint_is(file, "cb_nodes", "3") && hint_is(file, "cb_buffer_size", "4194304"));
    CHECK(hint_is(file, "striping_factor", NULL) && hint_is(file, "filename", path));
    MPI_Info_set(info, "collective_buffering", " false ");
    MPI_File_set_info(file, info);
    CHECK(hint_is(file, "collective_buffering", "false"));
    MPI_File_close(&file), MPI_Info_free(&info);
}

int main(void) {
    start_files();
    opening();
    modes();
    arguments();
    views();
    prefixes();
    closed_early();
    full_disk();
    hints();
    /* Old programs leave files open. */
    CHECK_EQ(MPI_File_open(WORLD, "/dev/null", MPI_MODE_WRONLY, NONE, &(MPI_File){0}), MPI_SUCCESS);
    return finish_files();
}
