/* An object that is freed lives until its last call or request is done, and no longer.
 * setups: plain */
#include "check.h"
#include <malloc.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static int one = 1, pair[2] = {1, 2}, got, handled;

/* Makes and frees one object of each local kind, so that freed memory is used again. */
static void churn(int rounds) {
    for (int i = 0; i < rounds; i++) {
        MPI_Comm comm;
        MPI_Datatype type;
        MPI_Group group;
        MPI_Info info;
        MPI_Request request;
        int key;
        MPI_Comm_dup(MPI_COMM_SELF, &comm), MPI_Comm_group(comm, &group), MPI_Info_create(&info);
        MPI_Type_contiguous(3, MPI_INT, &type);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
        MPI_Comm_set_attr(comm, key, &key), MPI_Comm_free_keyval(&key);
        MPI_Ibarrier(comm, &request);
        MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Info_free(&info), MPI_Type_free(&type);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    int size;
    MPI_Type_size(*type, &size);
    for (int i = 0; i < *count * size / (int)sizeof(int); i++) ((int *)inout)[i] += ((int *)in)[i];
}

/* The handler may ask about its communicator, though that is freed. */
static void handler(MPI_Comm *comm, int *code, ...) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    CHECK_EQ(MPI_Comm_get_name(*comm, name, &length), MPI_SUCCESS);
    CHECK(!strcmp(name, "doomed") && (*code == MPI_ERR_TRUNCATE || *code == MPI_ERR_IN_STATUS));
    handled++;
}

static MPI_Comm doomed(void) {
    MPI_Comm comm;
    MPI_Errhandler errhandler;
    MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_name(comm, "doomed");
    MPI_Comm_create_errhandler(handler, &errhandler), MPI_Comm_set_errhandler(comm, errhandler);
    MPI_Errhandler_free(&errhandler);
    handled = 0;
    return comm;
}

enum { BARRIER, ALLREDUCE, DUP, CREATE, PROBE, TRUNCATED, CALLS };
static struct {
    int call;
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Group group;
    MPI_Op op;
} used;

static _Atomic long blocker;

/* Whether the thread sleeps on descriptors, as a call does that has waited for a while. */
static int is_polling(long thread) {
    /* Under qemu-user, the kernel shows the call that the emulator makes. */
    enum { PPOLL_ON_X86_64 = 271 };
    char path[64];
    long call = -1;
    sprintf(path, "/proc/self/task/%ld/syscall", thread);
    FILE *file = fopen(path, "r");
    CHECK(file);
    int found = fscanf(file, "%ld", &call);
    fclose(file);
    return found == 1 && (call == SYS_ppoll || call == PPOLL_ON_X86_64);
}

static void *block(void *unused) {
    blocker = syscall(SYS_gettid);
    MPI_Comm comm = used.comm, made = MPI_COMM_NULL;
    MPI_Status status;
    if (used.call == BARRIER) MPI_Barrier(comm);
    if (used.call == ALLREDUCE) {
        MPI_Allreduce(&one, &got, 1, used.type, used.op, comm);
        CHECK_EQ(got, 2);
    }
    if (used.call == DUP) MPI_Comm_dup(comm, &made);
    if (used.call == CREATE) MPI_Comm_create(comm, used.group, &made);
    if (made != MPI_COMM_NULL) MPI_Barrier(made), MPI_Comm_free(&made);
    if (used.call >= PROBE && rank == 1) MPI_Send(pair, 2, MPI_INT, 0, 5, comm);
    if (used.call == PROBE && rank == 0) {
        MPI_Message message;
        MPI_Mprobe(1, MPI_ANY_TAG, comm, &message, &status);
        CHECK_EQ(MPI_Mrecv(&got, 1, MPI_INT, &message, &status), MPI_ERR_TRUNCATE);
    }
    if (used.call == TRUNCATED && rank == 0) CHECK_EQ(MPI_Recv(&got, 1, used.type, 1, 5, comm, &status), MPI_ERR_TRUNCATE);
    CHECK_EQ(handled, used.call >= PROBE && rank == 0);
    return unused;
}

/* Rank 0 frees all that its second thread is blocked on. */
static void blocked(int call) {
    pthread_t thread;
    used.call = call, used.comm = doomed();
    MPI_Type_contiguous(1, MPI_INT, &used.type), MPI_Type_commit(&used.type);
    MPI_Op_create(add, 1, &used.op);
    MPI_Group world;
    MPI_Comm_group(WORLD, &world), MPI_Group_incl(world, 2, (int[]){1, 0}, &used.group), MPI_Group_free(&world);
    if (rank == 0) {
        blocker = 0;
        CHECK(!pthread_create(&thread, NULL, block, NULL));
        while (!blocker || !is_polling(blocker)) usleep(1000);
    } else {
        MPI_Barrier(WORLD), block(NULL);
    }
    MPI_Comm_free(&used.comm), MPI_Type_free(&used.type), MPI_Op_free(&used.op), MPI_Group_free(&used.group);
    if (rank != 0) return;
    churn(1500);
    if (call == BARRIER) {
        size_t before = mallinfo2().uordblks;
        churn(scaled(20000));
        CHECK_BELOW(mallinfo2().uordblks, before + 256 * KIB);
    }
    MPI_Barrier(WORLD);
    pthread_join(thread, NULL);
}

enum { PLAIN, LISTED, PERSISTENT, MATCHED, WAYS };

static void pending(int way) {
    MPI_Comm comm = doomed(), stale = comm;
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    if (rank == 1) {
        MPI_Send(pair, 2, MPI_INT, 0, 0, comm), MPI_Comm_free(&comm);
        return;
    }
    if (way == PERSISTENT) MPI_Recv_init(&got, 1, MPI_INT, 1, 0, comm, &request);
    else if (way == MATCHED) MPI_Mprobe(1, 0, comm, &message, &status);
    else MPI_Irecv(&got, 1, MPI_INT, 1, 0, comm, &request);
    MPI_Comm_free(&comm);
    churn(1500);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_size(stale, &got), MPI_ERR_COMM, "freed");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    if (way == PERSISTENT) MPI_Start(&request);
    if (way == MATCHED) MPI_Imrecv(&got, 1, MPI_INT, &message, &request);
    if (way == LISTED) CHECK_EQ(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    else CHECK_EQ(MPI_Wait(&request, &status), MPI_ERR_TRUNCATE);
    CHECK_EQ(handled, 1);
    if (way == PERSISTENT) MPI_Request_free(&request);
}

static _Atomic(MPI_Datatype) contested;
static _Atomic int is_over;

/* A handle that is being freed gives the right answer or an error. */
static void *ask(void *unused) {
    while (!is_over) {
        int size, code = MPI_Type_size(contested, &size);
        CHECK(code == MPI_ERR_TYPE || (code == MPI_SUCCESS && size == 20));
    }
    return unused;
}

static void *replace(void *unused) {
    for (int i = 0; i < scaled(20000); i++) {
        MPI_Datatype type, old = contested;
        MPI_Type_contiguous(5, MPI_INT, &type);
        contested = type;
        MPI_Type_free(&old);
    }
    is_over = 1;
    return unused;
}

static void race(void *(*here)(void *), void *(*there)(void *)) {
    pthread_t thread;
    is_over = 0;
    CHECK(!pthread_create(&thread, NULL, there, NULL));
    here(NULL), pthread_join(thread, NULL);
}

int main(void) {
    MPI_Datatype type;
    int level;
    mallopt(M_PERTURB, 165);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level), started();
    for (int way = 0; way < WAYS; way++) pending(way);
    for (int call = 0; call < CALLS; call++) blocked(call);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(5, MPI_INT, &type);
    contested = type;
    if (rank == 0) race(ask, replace), race(replace, ask);
    return finish();
}
