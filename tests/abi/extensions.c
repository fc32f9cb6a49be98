/* What MPICH's header has beyond the standard, on two ranks. */
#include "../c/check.h"

/* Each array is 1.5, -2, 3 and -4 in the type's format. */
static void adds(MPI_Datatype type, const char *name, const uint16_t numbers[4]) {
    char found[MPI_MAX_OBJECT_NAME];
    uint16_t sums[2];
    int size;
    MPI_Type_get_name(type, found, &(int){0});
    MPI_Type_size(type, &size);
    CHECK(strcmp(found, name) == 0 && size == 2);
    MPI_Allreduce(numbers, sums, 2, type, MPI_SUM, WORLD);
    CHECK(sums[0] == numbers[2] && sums[1] == numbers[3]);
}

struct state {
    int weight, calls, destroyed;
};

static void destroy(void *state) { ((struct state *)state)->destroyed++; }

static void weigh(void *left, void *right, MPI_Count count, MPI_Datatype type, void *state) {
    CHECK(type == MPI_INT);
    for (int at = 0; at < count; at++) ((int *)right)[at] += ((int *)left)[at] * ((struct state *)state)->weight;
}

static void note(MPI_Comm comm, int code, void *state) {
    CHECK(comm == WORLD && code == MPI_ERR_RANK);
    ((struct state *)state)->calls++;
}

static void callbacks_with_state(void) {
    struct state state = {.weight = 10};
    int sums[2];
    MPI_Op op;
    MPIX_Op_create_x(weigh, destroy, 0, &state, &op);
    MPI_Allreduce((int[]){rank + 1, rank + 3}, sums, 2, MPI_INT, op, WORLD);
    CHECK(sums[0] == 12 && sums[1] == 34 && !state.destroyed);
    MPI_Op_free(&op);
    CHECK_EQ(state.destroyed, 1);

    MPI_Errhandler handler;
    MPIX_Comm_create_errhandler_x(note, destroy, &state, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Send(NULL, 0, MPI_INT, ranks, 0, WORLD);
    CHECK(state.calls == 1 && state.destroyed == 1);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_EQ(state.destroyed, 2);
}

static void questions(void) {
    int flag = 1;
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &flag);
    CHECK(!flag && !MPIX_Query_cuda_support() && !MPIX_Query_hip_support() && !MPIX_Query_ze_support());

    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &request);
    CHECK(!MPIX_Request_is_complete(request));
    MPI_Ssend(NULL, 0, MPI_INT, rank, 0, WORLD);
    CHECK(MPIX_Request_is_complete(request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Info info;
    char text[8];
    MPI_Info_create(&info);
    MPIX_Info_set_hex(info, "key", "\x01\xfe", 2);
    MPI_Info_get_string(info, "key", &(int){sizeof text}, text, &flag);
    CHECK(flag && !strcmp(text, "01fe"));
    MPI_Info_free(&info);
}

int main(void) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    start();
    MPI_Get_library_version(library, &(int){0});
    CHECK(strstr(library, "Tramline") && ranks == 2);
    adds(MPIX_C_FLOAT16, "MPIX_C_FLOAT16", (uint16_t[]){0x3e00, 0xc000, 0x4200, 0xc400});
    adds(MPIX_BFLOAT16, "MPIX_BFLOAT16", (uint16_t[]){0x3fc0, 0xc000, 0x4040, 0xc080});
    callbacks_with_state();
    questions();
    CHECK_ERROR(MPIX_Stream_create(MPI_INFO_NULL, &(MPIX_Stream){0}), MPI_ERR_UNSUPPORTED_OPERATION, "no streams");
    return finish();
}
