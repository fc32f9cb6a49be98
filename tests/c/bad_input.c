/* Bad input gets its error class, and a message with the call and the value. Nothing is written astray. */
#include "check.h"

static int data[8];
static MPI_Request request;
static MPI_Status status;

static void arguments(void) {
    MPI_Datatype uncommitted;
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 77, 0, WORLD), MPI_ERR_RANK, "77");
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, ranks, 0, WORLD), MPI_ERR_RANK, "MPI_Send:");
    CHECK_ERROR(MPI_Isend(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request), MPI_ERR_RANK, "MPI_Isend:");
    CHECK_ERROR(MPI_Recv(data, 1, MPI_INT, -77, 0, WORLD, &status), MPI_ERR_RANK, "-77");
    CHECK_ERROR(MPI_Probe(77, 0, WORLD, &status), MPI_ERR_RANK, "77");
    CHECK_ERROR(MPI_Send_init(data, 1, MPI_INT, 77, 0, WORLD, &request), MPI_ERR_RANK, "77");
    CHECK_ERROR(MPI_Ssend(data, 1, MPI_INT, 0, -55, WORLD), MPI_ERR_TAG, "-55");
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "MPI_Send:");
    CHECK_ERROR(MPI_Irecv(data, 1, MPI_INT, 0, -55, WORLD, &request), MPI_ERR_TAG, "-55");
    CHECK_ERROR(MPI_Send(data, -3, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "-3");
    CHECK_ERROR(MPI_Send_c(data, INT64_MAX / 2, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "MPI_Send_c:");
    CHECK_ERROR(MPI_Waitall(-3, &request, &status), MPI_ERR_COUNT, "-3");
    CHECK_ERROR(MPI_Recv(NULL, 1, MPI_INT, 0, 0, WORLD, &status), MPI_ERR_BUFFER, "null");
    CHECK_ERROR(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "request");
    CHECK_ERROR(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG, "rank");
    CHECK_ERROR(MPI_Bsend(data, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_Buffer_attach");
    CHECK_ERROR(MPI_Mrecv(data, -3, MPI_INT, &(MPI_Message){MPI_MESSAGE_NO_PROC}, &status), MPI_ERR_COUNT, "-3");
    CHECK_ERROR(MPI_Buffer_attach(NULL, 1000), MPI_ERR_BUFFER, "null");
    MPI_Psend_init(data, 2, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &request), MPI_Start(&request);
    CHECK_ERROR(MPI_Pready_range(1, 0, request), MPI_ERR_ARG, "above");
    CHECK_ERROR(MPI_Pready_range(0, 2, request), MPI_ERR_ARG, "partition 2");
    CHECK(!MPI_Pready_range(0, 1, request) && !MPI_Wait(&request, &status) && !MPI_Request_free(&request));
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    CHECK_ERROR(MPI_Send(data, 1, uncommitted, 0, 0, WORLD), MPI_ERR_TYPE, "MPI_Type_commit");
    MPI_Type_free(&uncommitted);
    CHECK_ERROR(MPI_Alloc_mem(INT64_MAX / 2, MPI_INFO_NULL, data), MPI_ERR_NO_MEM, "4611686018427387903");
    CHECK_ERROR(MPI_Free_mem(data), MPI_ERR_BASE, "MPI_Free_mem:");
    CHECK_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "once");
    CHECK_ERROR(MPI_Open_port(MPI_INFO_NULL, NULL), MPI_ERR_ARG, "MPI_Open_port:");

    /* A refused exchange leaves neither of its halves behind. */
    CHECK_ERROR(MPI_Sendrecv(data, 1, MPI_INT, 77, 0, data, 1, MPI_INT, rank, 0, WORLD, &status), MPI_ERR_RANK, "77");
    CHECK_ERROR(MPI_Sendrecv(data, 1, MPI_INT, rank, 0, data, 1, MPI_INT, 77, 0, WORLD, &status), MPI_ERR_RANK, "77");
    MPI_Sendrecv(&ranks, 1, MPI_INT, rank, 0, data + 1, 1, MPI_INT, rank, 0, WORLD, &status);
    CHECK(data[0] == 0 && data[1] == ranks);
}

static void keys(void) {
    int key, copy;
    void *value;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &key, NULL);
    CHECK_ERROR(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL, "communicator");
    CHECK_ERROR(MPI_Type_free_keyval(&key), MPI_ERR_KEYVAL, "datatype");
    CHECK_EQ(MPI_Win_free_keyval(&key), MPI_SUCCESS);

    /* Freeing a key twice does not take it from its attribute. */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    CHECK_ERROR(MPI_Win_free_keyval(&key), MPI_ERR_KEYVAL, "window");
    MPI_Comm_set_attr(WORLD, key, data);
    for (int i = 0; i < 2; i++) copy = key, MPI_Comm_free_keyval(&copy);
    CHECK(!MPI_Comm_get_attr(WORLD, key, &value, &copy) && copy && value == data);
}

/* The type of no items need not be one, as in MPICH. */
static void empty_messages(void) {
    MPI_Datatype types[2] = {MPI_DATATYPE_NULL};
    MPI_Type_contiguous(2, MPI_INT, &types[1]);
    for (int i = 0; i < 2; i++) {
        CHECK(!MPI_Sendrecv(NULL, 0, types[i], next, 3, NULL, 0, types[i], previous, 3, WORLD, &status));
        CHECK(status.MPI_SOURCE == previous && !MPI_Bcast(NULL, 0, types[i], 0, WORLD));
        CHECK(!MPI_Ssend_init(NULL, 0, types[i], next, 3, WORLD, &request) && !MPI_Start(&request));
        CHECK(!MPI_Recv(NULL, 0, types[i], previous, 3, WORLD, &status) && !MPI_Wait(&request, &status));
        MPI_Request_free(&request);
    }
}

/* Programs read the error fields even after MPI_Waitall has succeeded. */
static void error_fields(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2] = {{.MPI_ERROR = 77}, {.MPI_ERROR = 77}};
    MPI_Irecv(data, 1, MPI_INT, previous, 6, WORLD, &requests[0]), MPI_Isend(&rank, 1, MPI_INT, next, 6, WORLD, &requests[1]);
    CHECK(!MPI_Waitall(2, requests, statuses) && !statuses[0].MPI_ERROR && !statuses[1].MPI_ERROR);
}

static void handles(void) {
    MPI_Comm comm, stale_comm, world = WORLD;
    MPI_Datatype type, stale_type;
    MPI_Request stale_request;
    MPI_Info info, stale_info;
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "null");
    CHECK_ERROR(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "null");
    CHECK_ERROR(MPI_Send(data, 1, (MPI_Datatype)0, 0, 0, WORLD), MPI_ERR_TYPE, "0x0");
    CHECK_ERROR(MPI_Barrier((MPI_Comm)0x7654321), MPI_ERR_COMM, "0x7654321");
    CHECK_ERROR(MPI_Barrier((MPI_Comm)MPI_INT), MPI_ERR_COMM, "MPI_Barrier:");
    CHECK_ERROR(MPI_Comm_free(&world), MPI_ERR_COMM, "predefined");
    CHECK_ERROR(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN, "null");
    request = (MPI_Request)0;
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_REQUEST, "0x0");

    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Info_create(&info);
    CHECK_ERROR(MPI_Barrier((MPI_Comm)type), MPI_ERR_COMM, "MPI_Barrier:");
    MPI_Irecv(data, 1, MPI_INT, 0, 0, comm, &request);
    stale_comm = comm, stale_type = type, stale_info = info, stale_request = request;
    /* Stale handles stay stale while their places are used again. */
    for (int i = 0; i < 3000; i++) {
        if (i < 10) {
            MPI_Cancel(&request);
            MPI_Wait(&request, &status);
            MPI_Irecv(data, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
            CHECK_ERROR(MPI_Wait(&stale_request, &status), MPI_ERR_REQUEST, "MPI_Wait:");
            CHECK_ERROR(MPI_Test(&stale_request, data, &status), MPI_ERR_REQUEST, "MPI_Test:");
            CHECK_ERROR(MPI_Waitany(1, &stale_request, data, &status), MPI_ERR_REQUEST, "MPI_Waitany:");
            CHECK_ERROR(MPI_Cancel(&stale_request), MPI_ERR_REQUEST, "MPI_Cancel:");
        }
        MPI_Comm_free(&comm), MPI_Type_free(&type), MPI_Info_free(&info);
        MPI_Comm_dup(MPI_COMM_SELF, &comm), MPI_Type_contiguous(2, MPI_INT, &type), MPI_Info_create(&info);
        CHECK_ERROR(MPI_Comm_size(stale_comm, data), MPI_ERR_COMM, "freed");
        CHECK_ERROR(MPI_Type_size(stale_type, data), MPI_ERR_TYPE, "freed");
        CHECK_ERROR(MPI_Info_free(&stale_info), MPI_ERR_INFO, "freed");
    }
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST, "persistent");
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
}

/* The message is used up, nothing past the buffer is written, and the sender sees no error. */
static void truncation(int room) {
    unsigned char *out = filled(2 * room + 1, 1), *in = filled(2 * room + 1, 2);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    char sent[32];
    sprintf(sent, "%d", 2 * room + 1);
    MPI_Isend(out, 2 * room + 1, MPI_BYTE, next, 4, WORLD, &request);
    MPI_Probe(previous, 4, WORLD, &status);
    CHECK_ERROR(MPI_Recv(in, room, MPI_BYTE, previous, 4, WORLD, &status), MPI_ERR_TRUNCATE, sent);
    CHECK_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);

    MPI_Irecv(in, room, MPI_BYTE, MPI_ANY_SOURCE, 4, WORLD, &requests[0]);
    MPI_Barrier(WORLD);
    MPI_Isend(out, 2 * room + 1, MPI_BYTE, next, 4, WORLD, &requests[1]);
    CHECK_ERROR(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS, "MPI_ERR_TRUNCATE");
    CHECK(statuses[0].MPI_ERROR == MPI_ERR_TRUNCATE && statuses[1].MPI_ERROR == MPI_SUCCESS);
    CHECK(statuses[0].MPI_SOURCE == previous && requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    for (int at = room; at <= 2 * room; at++) CHECK_EQ(in[at], pattern(at, 2));
    free(out), free(in);
}

static void windows(int allocate) {
    int own[12] = {0}, *base = own + 4, ones[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    MPI_Datatype backwards;
    MPI_Win win, stale;
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    MPI_Type_commit(&backwards);
    CHECK_ERROR(MPI_Win_create(own, -8, 4, MPI_INFO_NULL, MPI_COMM_SELF, &win), MPI_ERR_SIZE, "-8");
    CHECK_ERROR(MPI_Win_create(own, 8, 0, MPI_INFO_NULL, MPI_COMM_SELF, &win), MPI_ERR_DISP, "0");
    if (allocate) MPI_Win_allocate(16, 4, MPI_INFO_NULL, WORLD, &base, &win), memset(base, 0, 16);
    else MPI_Win_create(base, 16, 4, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "MPI_Put:");
    CHECK_ERROR(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC, "MPI_Win_unlock:");
    CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "MPI_Win_complete:");
    CHECK_ERROR(MPI_Win_lock(77, next, 0, win), MPI_ERR_LOCKTYPE, "77");
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, 77, 0, win), MPI_ERR_RANK, "77");
    CHECK_ERROR(MPI_Win_fence(77, win), MPI_ERR_ASSERT, "77");
    CHECK_ERROR(MPI_Win_attach(win, own, 4), MPI_ERR_RMA_FLAVOR, "MPI_Win_attach:");
    MPI_Win_fence(0, win);
    CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, 77, 0, 1, MPI_INT, win), MPI_ERR_RANK, "77");
    CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, next, 4, 1, MPI_INT, win), MPI_ERR_RMA_RANGE, "4");
    CHECK_ERROR(MPI_Put(ones, 2, MPI_INT, next, 3, 2, MPI_INT, win), MPI_ERR_RMA_RANGE, "MPI_Put:");
    CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, next, -1, 1, MPI_INT, win), MPI_ERR_RMA_RANGE, "-1");
    CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, next, (MPI_Aint)1 << 62, 1, MPI_INT, win), MPI_ERR_RMA_RANGE, "MPI_Put:");
    CHECK_ERROR(MPI_Put(ones, 2, MPI_INT, next, 0, 1, backwards, win), MPI_ERR_RMA_RANGE, "MPI_Put:");
    CHECK_ERROR(MPI_Put(ones, 8, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE, "32");
    CHECK_ERROR(MPI_Get(ones, 1, MPI_INT, next, 0, 4, MPI_INT, win), MPI_ERR_TRUNCATE, "16");
    CHECK_ERROR(MPI_Get(ones, 5, MPI_INT, next, 0, 5, MPI_INT, win), MPI_ERR_RMA_RANGE, "MPI_Get:");
    CHECK_ERROR(MPI_Accumulate(ones, 5, MPI_INT, next, 0, 5, MPI_INT, MPI_SUM, win), MPI_ERR_RMA_RANGE, "MPI_Acc");
    CHECK_ERROR(MPI_Accumulate(ones, 1, MPI_FLOAT, next, 0, 1, MPI_FLOAT, MPI_BXOR, win), MPI_ERR_OP, "MPI_Acc");
    CHECK_ERROR(MPI_Accumulate(ones, 1, MPI_FLOAT, next, 0, 1, MPI_INT, MPI_SUM, win), MPI_ERR_TYPE, "MPI_Acc");
    CHECK_ERROR(MPI_Accumulate(ones, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP, "MPI_NO_OP");
    CHECK_ERROR(MPI_Compare_and_swap(ones, own, data, MPI_FLOAT, next, 0, win), MPI_ERR_TYPE, "real");
    CHECK_ERROR(MPI_Compare_and_swap(ones, own, data, MPI_INT, next, 4, win), MPI_ERR_RMA_RANGE, "MPI_Comp");
    MPI_Win_fence(0, win);
    for (int i = 0; i < 12; i++) CHECK(own[i] == 0 && base[i % 4] == 0 && ones[i % 8] == 1);
    stale = win;
    MPI_Win_free(&win);
    CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, next, 0, 1, MPI_INT, stale), MPI_ERR_WIN, "freed");
    MPI_Type_free(&backwards);
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    arguments();
    keys();
    empty_messages();
    error_fields();
    handles();
    truncation(0), truncation(10), truncation(3000), truncation(scaled(MIB));
    windows(0), windows(1);
    return finish();
}
