/* The wait and test families; persistent, partitioned, generalised and buffered requests.
 * ranks: 1 2 3 */
#include "check.h"

enum { N = 6 };
static int in[N], indices[N];
static MPI_Request requests[N];
static MPI_Status statuses[N];

static void check_empty(const MPI_Status *status) {
    CHECK(status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG && count_of(status, MPI_INT) == 0);
}

static void send_tag(int tag) { MPI_Send(&tag, 1, MPI_INT, next, tag, WORLD); }

static void families(void) {
    int flag, index, done;
    requests[0] = MPI_REQUEST_NULL;
    for (int i = 1; i < N; i++) MPI_Irecv(&in[i], 1, MPI_INT, previous, i, WORLD, &requests[i]);
    MPI_Testany(N, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    MPI_Testsome(N, requests, &done, indices, statuses);
    CHECK_EQ(done, 0);
    MPI_Barrier(WORLD);

    send_tag(3);
    for (flag = 0; !flag;) MPI_Request_get_status_any(N, requests, &index, &flag, statuses);
    MPI_Request_get_status(requests[3], &flag, statuses);
    CHECK(flag && index == 3 && statuses[0].MPI_TAG == 3);
    MPI_Request_get_status_some(N, requests, &done, indices, statuses);
    CHECK(done == 1 && indices[0] == 3);
    MPI_Request_get_status_all(N, requests, &flag, statuses);
    CHECK(!flag);
    MPI_Testall(N, requests, &flag, statuses);
    CHECK(!flag && requests[3] != MPI_REQUEST_NULL);
    MPI_Waitany(N, requests, &index, statuses);
    CHECK(index == 3 && in[3] == 3 && requests[3] == MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);

    send_tag(5);
    MPI_Waitsome(N, requests, &done, indices, statuses);
    CHECK(done == 1 && indices[0] == 5 && statuses[0].MPI_TAG == 5);
    MPI_Barrier(WORLD);

    send_tag(4), send_tag(2), send_tag(1);
    for (flag = 0; !flag;) MPI_Testall(N, requests, &flag, statuses);
    CHECK(statuses[4].MPI_TAG == 4 && statuses[1].MPI_SOURCE == previous && in[2] == 2);
    check_empty(&statuses[3]);

    MPI_Waitany(N, requests, &index, &statuses[1]);
    MPI_Waitsome(N, requests, &done, indices, statuses);
    CHECK(index == MPI_UNDEFINED && done == MPI_UNDEFINED);
    check_empty(&statuses[1]);
    MPI_Testany(N, requests, &index, &flag, statuses);
    CHECK(flag && index == MPI_UNDEFINED);
}

static void persistent(void) {
    int out, cancelled;
    MPI_Recv_init(in, 1, MPI_INT, previous, 0, WORLD, &requests[0]);
    MPI_Ssend_init(&out, 1, MPI_INT, next, 0, WORLD, &requests[1]);
    MPI_Wait(&requests[0], statuses);
    check_empty(statuses);
    MPI_Start(&requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], statuses);
    MPI_Test_cancelled(statuses, &cancelled);
    CHECK(cancelled);
    MPI_Barrier(WORLD);
    for (out = 0; out < 20; out++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        CHECK(in[0] == out && requests[0] != MPI_REQUEST_NULL && statuses[0].MPI_SOURCE == previous);
    }
    /* A send that is freed while it is active still arrives. */
    MPI_Start(&requests[1]);
    MPI_Request_free(&requests[1]);
    MPI_Start(&requests[0]);
    MPI_Wait(&requests[0], statuses);
    MPI_Request_free(&requests[0]);
    CHECK(in[0] == 20 && requests[0] == MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);
}

/* Two channels with one tag pair up in the order of their creation, not of their starts. */
static void partitioned(int part) {
    char *out[2], *got[2];
    int flag, rest[] = {3, 0};
    for (int i = 0; i < 2; i++) {
        out[i] = filled(4 * part, 0), got[i] = filled(4 * part, 0);
        MPI_Psend_init(out[i], 4, part, MPI_BYTE, next, 9, WORLD, MPI_INFO_NULL, &requests[i]);
        MPI_Precv_init(got[i], 2, 2 * part, MPI_BYTE, previous, 9, WORLD, MPI_INFO_NULL, &requests[2 + i]);
    }
    MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[4]);
    for (int round = 1; round <= 3; round++) {
        MPI_Startall(4, requests);
        MPI_Test(&requests[0], &flag, statuses);
        CHECK(!flag);
        for (int i = 1; i >= 0; i--) {
            fill(out[i], 4 * part, 10 * round + i);
            MPI_Pready_range(1, 2, requests[i]);
            if (i) MPI_Pready_list(2, rest, requests[i]);
            else MPI_Pready(3, requests[i]), MPI_Pready(0, requests[i]);
        }
        for (flag = 0; !flag;) MPI_Parrived(requests[2], 0, &flag);
        CHECK_FILLED(got[0], 2 * part, 10 * round);
        MPI_Waitall(4, requests, statuses);
        CHECK(statuses[3].MPI_SOURCE == previous && statuses[3].MPI_TAG == 9);
        for (int i = 0; i < 2; i++) CHECK_FILLED(got[i], 4 * part, 10 * round + i);
    }
    send_tag(77);
    MPI_Wait(&requests[4], statuses);
    CHECK_EQ(in[0], 77);
    for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
    for (int i = 0; i < 2; i++) free(out[i]), free(got[i]);
    MPI_Barrier(WORLD);
}

static int on_query(void *log, MPI_Status *status) {
    status->MPI_TAG = 42;
    MPI_Status_set_elements(status, MPI_INT, 3);
    return strcat(log, "q"), MPI_SUCCESS;
}

static int on_free(void *log) { return strcat(log, "f"), MPI_SUCCESS; }
static int on_cancel(void *log, int complete) { return strcat(log, complete ? "C" : "c"), MPI_SUCCESS; }

static void generalised(void) {
    char log[16] = "";
    int flag;
    MPI_Grequest_start(on_query, on_free, on_cancel, log, requests);
    MPI_Test(requests, &flag, statuses);
    CHECK(!flag);
    MPI_Cancel(requests);
    MPI_Grequest_complete(requests[0]);
    MPI_Cancel(requests);
    MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE);
    MPI_Wait(requests, statuses);
    CHECK(!strcmp(log, "cCqqf") && statuses[0].MPI_TAG == 42 && count_of(statuses, MPI_INT) == 3);

    log[0] = 0;
    MPI_Grequest_start(on_query, on_free, on_cancel, log, requests);
    requests[1] = requests[0];
    MPI_Request_free(requests);
    CHECK(!log[0]);
    MPI_Grequest_complete(requests[1]);
    CHECK(!strcmp(log, "f"));
}

/* Every rank sends before any receives, and spoils its buffer at once. */
static void buffered_round(int bytes) {
    char *data = filled(bytes, 0);
    MPI_Bsend(data, bytes, MPI_BYTE, next, 0, WORLD);
    fill(data, bytes, 1);
    MPI_Ibsend(data, bytes, MPI_BYTE, next, 0, WORLD, requests);
    MPI_Wait(requests, statuses);
    MPI_Bsend_init(data, bytes, MPI_BYTE, next, 0, WORLD, requests);
    fill(data, bytes, 2);
    MPI_Start(requests);
    MPI_Wait(requests, statuses);
    MPI_Request_free(requests);
    fill(data, bytes, 99);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 3; i++) {
        MPI_Recv(data, bytes, MPI_BYTE, previous, 0, WORLD, statuses);
        CHECK_FILLED(data, bytes, i);
    }
    free(data);
}

static void buffered(int bytes) {
    int room = 3 * (bytes + MPI_BSEND_OVERHEAD), size;
    void *space = calloc(room + 1, 1), *back;
    MPI_Buffer_attach(space, room);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Bsend(space, room + 1, MPI_BYTE, next, 0, WORLD), MPI_ERR_BUFFER, "room");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    buffered_round(bytes);
    MPI_Buffer_flush();
    buffered_round(bytes);
    MPI_Buffer_detach(&back, &size);
    CHECK(back == space && size == room);
    free(space);

    MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
    buffered_round(bytes);
    MPI_Comm_iflush_buffer(WORLD, requests);
    MPI_Wait(requests, statuses);
    MPI_Comm_detach_buffer(WORLD, &back, &size);
    CHECK(back == MPI_BUFFER_AUTOMATIC);
}

int main(void) {
    start();
    families();
    persistent();
    partitioned(3), partitioned(scaled(50 * KIB));
    generalised();
    buffered(5), buffered(scaled(300 * KIB));
    return finish();
}
