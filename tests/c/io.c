/* MPI-IO: views, each way to read and write, pointers, sizes and representations.
 * ranks: 1 2 5
 * setups: plain */
#include "files.h"

#define IGNORE MPI_STATUS_IGNORE

static MPI_Offset position(MPI_File file, int shared) {
    MPI_Offset offset;
    (shared ? MPI_File_get_position_shared : MPI_File_get_position)(file, &offset);
    return offset;
}

/* After a header of two ints, the ranks take turns with `block` ints each, and one int belongs to none. */
static void take_turns(MPI_File file, int block, const char *datarep) {
    MPI_Datatype tile;
    MPI_Type_create_subarray(1, (int[]){block * ranks + 1}, &block, (int[]){block * rank}, MPI_ORDER_C, MPI_INT, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, 8, MPI_INT, tile, datarep, MPI_INFO_NULL);
    MPI_Type_free(&tile);
}

enum { WAYS = 10 };

/* Moves `count` items from the start of the view, in one of the ways. */
#define TRANSFER(verb) \
    switch (way) { \
    case 0: MPI_File_##verb(file, data, count, type, &status); break; \
    case 1: MPI_File_##verb##_at_c(file, 0, data, count, type, &status); break; \
    case 2: MPI_File_##verb##_all(file, data, count, type, &status); break; \
    case 3: MPI_File_##verb##_at_all(file, 0, data, count, type, &status); break; \
    case 4: MPI_File_i##verb(file, data, count, type, &request); break; \
    case 5: MPI_File_i##verb##_at(file, 0, data, count, type, &request); break; \
    case 6: MPI_File_i##verb##_all(file, data, count, type, &request); break; \
    case 7: MPI_File_i##verb##_at_all(file, 0, data, count, type, &request); break; \
    case 8: MPI_File_##verb##_all_begin(file, data, count, type), MPI_File_##verb##_all_end(file, data, &status); break; \
    case 9: MPI_File_##verb##_at_all_begin(file, 0, data, count, type), MPI_File_##verb##_at_all_end(file, data, &status); \
    } \
    CHECK_EQ(position(file, 0), way % 2 ? 0 : count); \
    if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status); \
    CHECK_EQ(count_of(&status, type), count)

/* Rank r writes fewer ints than rank r - 1, from every `step`th in memory; with 5 ranks the last has none. */
static void round_trip(MPI_Info info, int way, int block, int most, int step, int external) {
    int count = most * (4 - rank % 5) / 4, period = block * ranks + 1, total = 2 + (most / block + 1) * period;
    int *data = calloc(most * step, 4), *expected = filled(4 * total, 1), *found = malloc(4 * total + 1);
    MPI_File file = scratch(info);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, 4 * step, &type);
    MPI_Type_commit(&type);
    MPI_File_write_at_all(file, 0, expected, rank == 0 ? total : 0, MPI_INT, IGNORE);
    take_turns(file, block, external ? "external32" : "native");
    for (int i = 0; i < count; i++) data[i * step] = 8 * i + rank;
    TRANSFER(write);
    for (int r = 0; r < ranks; r++)
        for (int i = 0; i < most * (4 - r % 5) / 4; i++)
            expected[2 + i / block * period + r * block + i % block] = external ? (int)__builtin_bswap32(8 * i + r) : 8 * i + r;
    CHECK(peek(found, 4 * total + 1) == 4 * total && !memcmp(found, expected, 4 * total));
    memset(data, -1, 4 * most * step);
    MPI_File_seek(file, 0, MPI_SEEK_SET);
    TRANSFER(read);
    for (int i = 0; i < most * step; i++) CHECK_EQ(data[i], i % step == 0 && i / step < count ? 8 * (i / step) + rank : -1);
    MPI_File_close(&file), MPI_Type_free(&type);
    free(data), free(expected), free(found);
}

static void transfers(void) {
    MPI_Info small;
    MPI_Info_create(&small);
    MPI_Info_set(small, "cb_buffer_size", "250"), MPI_Info_set(small, "cb_nodes", "2");
    for (int way = 0; way < WAYS; way++) round_trip(small, way, 1 + way % 3, 90, 1 + way / 2 % 2, way % 3 == 0);
    round_trip(MPI_INFO_NULL, 2, 50, 100 + scaled(300000), 2, 0);
    round_trip(MPI_INFO_NULL, 3, 20000, 100 + scaled(50000), 1, 0);
    MPI_Info_free(&small);
}

/* Two collectives are pending at once. Rank 0 starts them before the others can, so they must not wait.
 * Both have holes of 16 GiB between its blocks. */
static void overlapping_collectives(void) {
    MPI_File file = scratch(MPI_INFO_NULL);
    MPI_Request requests[2];
    MPI_Datatype sparse;
    int out[4] = {rank, rank + 10, rank + 20, rank + 30}, in[4];
    MPI_Type_create_resized(MPI_INT, 0, 1LL << 34, &sparse);
    MPI_Type_commit(&sparse);
    MPI_File_set_view(file, 4 * rank, MPI_INT, sparse, "native", MPI_INFO_NULL);
    if (rank) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, WORLD, IGNORE);
    MPI_File_iwrite_all(file, out, 2, MPI_INT, &requests[0]);
    MPI_File_iwrite_all(file, out + 2, 2, MPI_INT, &requests[1]);
    if (next) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
    MPI_Wait(&requests[1], IGNORE), MPI_Wait(&requests[0], IGNORE);
    MPI_File_read_at(file, 0, in, 4, MPI_INT, IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    MPI_File_close(&file);
}

static void sizes_and_seeks(void) {
    MPI_File file = scratch(MPI_INFO_NULL);
    MPI_Offset size, byte, period = 4 * (2 * ranks + 1);
    MPI_Status status;
    int data[6] = {7, 7, 7, 7, 7, 7};
    MPI_File_preallocate(file, 1000), MPI_File_preallocate(file, 10), MPI_File_get_size(file, &size);
    CHECK_EQ(size, 1000);
    MPI_File_set_size(file, 8 + 2 * period + 4);
    take_turns(file, 2, "internal");
    MPI_File_seek(file, -1, MPI_SEEK_END), MPI_File_seek(file, -1, MPI_SEEK_CUR);
    CHECK_EQ(position(file, 0), rank ? 2 : 3);
    MPI_File_get_byte_offset(file, 3, &byte);
    CHECK_EQ(byte, 8 + period + 8 * rank + 4);
    MPI_File_read_all(file, data, 6, MPI_INT, &status);
    CHECK(count_of(&status, MPI_INT) == 2 && data[1] == 0 && data[2] == 7);
    MPI_File_close(&file);
}

static void shared_pointer(void) {
    enum { EACH = 20 };
    MPI_File file = scratch(MPI_INFO_NULL);
    MPI_Request request;
    int before = rank * (rank + 1) / 2, ordered = ranks * (ranks + 1) / 2, mine[8], all[8 * EACH + 72], seen[8] = {0};
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    for (int i = 0; i <= rank; i++) mine[i] = before + i;
    MPI_File_write_ordered(file, mine, rank + 1, MPI_INT, IGNORE);
    MPI_File_write_ordered_begin(file, mine, rank + 1, MPI_INT), MPI_File_write_ordered_end(file, mine, IGNORE);
    for (int i = 0; i < EACH; i += 2) {
        MPI_File_write_shared(file, (int[]){8 * i + rank}, 1, MPI_INT, IGNORE);
        MPI_File_iwrite_shared(file, (int[]){8 * i + 8 + rank}, 1, MPI_INT, &request), MPI_Wait(&request, IGNORE);
    }
    int total = peek(all, sizeof all) / 4, value, sum = 0;
    CHECK(total == 2 * ordered + EACH * ranks && position(file, 1) == total && position(file, 0) == 0);
    for (int i = 0; i < total; i++) CHECK_EQ(i < 2 * ordered ? all[i] : all[i] / 8, i < 2 * ordered ? i % ordered : seen[all[i] % 8]++);

    MPI_File_seek_shared(file, -total, MPI_SEEK_END);
    MPI_File_read_ordered(file, all, rank + 1, MPI_INT, IGNORE);
    MPI_File_read_ordered_begin(file, all + 8, rank + 1, MPI_INT), MPI_File_read_ordered_end(file, all + 8, IGNORE);
    CHECK(!memcmp(all, mine, 4 * (rank + 1)) && !memcmp(all + 8, mine, 4 * (rank + 1)));
    for (int i = 0; i < EACH; i += 2) {
        MPI_File_read_shared(file, &value, 1, MPI_INT, IGNORE), sum += value;
        MPI_File_iread_shared(file, &value, 1, MPI_INT, &request), MPI_Wait(&request, IGNORE), sum += value;
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(sum, 4 * EACH * (EACH - 1) * ranks + EACH * (ordered - ranks));
    MPI_File_close(&file);
}

/* A log that is closed, and then added to through a new view. */
static void append_sequentially(void) {
    MPI_File file;
    char letter = 'a' + rank, text[32];
    for (int pass = 0; pass < 2; pass++) {
        int mode = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL;
        MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file);
        MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, IGNORE);
        MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL);
        MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, IGNORE);
        MPI_File_close(&file);
    }
    CHECK(file == MPI_FILE_NULL && peek(text, sizeof text) == 4 * ranks);
    for (int i = 0; i < 4 * ranks; i++) CHECK_EQ(text[i], 'a' + i % ranks);
    if (rank == 0) MPI_File_delete(path, MPI_INFO_NULL);
}

/* All ranks write the same scattered bytes. A read never sees a mixture. */
static void atomic_mode(void) {
    MPI_File file = scratch(MPI_INFO_NULL);
    MPI_Datatype scattered;
    char data[100];
    MPI_Type_create_resized(MPI_CHAR, 0, 9000, &scattered);
    MPI_Type_commit(&scattered);
    MPI_File_set_view(file, 0, MPI_CHAR, scattered, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, 1);
    for (int i = 0; i < scaled(30); i++) {
        MPI_File_write_at(file, 0, memset(data, 8 * i + rank, sizeof data), sizeof data, MPI_CHAR, IGNORE);
        MPI_File_read_at(file, 0, data, sizeof data, MPI_CHAR, IGNORE);
        CHECK(!memcmp(data, data + 1, sizeof data - 1));
    }
    MPI_File_close(&file);
}

/* A representation in which every value is an int, and takes one byte. */
static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *state) {
    return (void)type, (void)state, *extent = 1, MPI_SUCCESS;
}

static int narrow(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset at, void *state) {
    for (int i = 0; i < count; i++) ((char *)stored)[i] = ((int *)user)[at + i] + *(int *)state;
    return (void)type, MPI_SUCCESS;
}

static int widen(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset at, void *state) {
    for (int i = 0; i < count; i++) ((int *)user)[at + i] = ((char *)stored)[i] - *(int *)state;
    return (void)type, MPI_SUCCESS;
}

static void representations(void) {
    static int bias = 'a';
    MPI_File file = scratch(MPI_INFO_NULL);
    MPI_Datatype pair, etype, tile;
    MPI_Request request;
    MPI_Status status;
    MPI_Offset displacement;
    MPI_Aint extent;
    char bytes[128], name[MPI_MAX_DATAREP_STRING];
    int ints[3] = {0, 0, -1};
    MPI_Type_vector(2, 1, ranks, MPI_LONG, &pair);
    MPI_Type_commit(&pair);
    MPI_File_set_view(file, 4 * rank, MPI_LONG, pair, "external32", MPI_INFO_NULL);
    MPI_File_write_all(file, (long[]){rank, -2}, 2, MPI_LONG, IGNORE);
    CHECK(peek(bytes, sizeof bytes) == 8 * ranks && bytes[4 * rank + 3] == rank);
    CHECK(!memcmp(bytes + 4 * (ranks + rank), "\xff\xff\xff\xfe", 4));
    MPI_File_get_view(file, &displacement, &etype, &tile, name);
    MPI_File_get_type_extent(file, tile, &extent);
    CHECK(displacement == 4 * rank && etype == MPI_LONG && !strcmp(name, "external32") && extent == 4 * ranks + 4);
    MPI_Type_free(&tile), MPI_Type_free(&pair);

    MPI_File_set_size(file, 0);
    MPI_Register_datarep("letters", widen, narrow, one_byte, &bias);
    take_turns(file, 1, "letters");
    MPI_File_iwrite_all(file, (int[]){rank, 10 + rank}, 2, MPI_INT, &request), MPI_Wait(&request, IGNORE);
    CHECK(peek(bytes, sizeof bytes) == 9 + 2 * ranks && bytes[8 + rank] == 'a' + rank && bytes[9 + ranks + rank] == 'k' + rank);
    MPI_File_read_at_all(file, 0, ints, 3, MPI_INT, &status);
    CHECK(count_of(&status, MPI_INT) == 2 && ints[0] == rank && ints[1] == 10 + rank && ints[2] == -1);
    MPI_File_close(&file);
}

int main(void) {
    start_files();
    CHECK(ranks <= 8);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    transfers();
    overlapping_collectives();
    sizes_and_seeks();
    shared_pointer();
    append_sequentially();
    atomic_mode();
    representations();
    return finish_files();
}
