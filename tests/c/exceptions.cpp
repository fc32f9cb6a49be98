/* An exception that a callback throws reaches the caller, and the library goes on working.
 * ranks: 1 2
 * setups: plain */
#include <cstdio>
#include <cstdlib>
#include <mpi.h>
#include <vector>

#define CHECK(condition) \
    ((condition) ? (void)0 : (std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), std::exit(1)))

/* The call throws the value `expected`. */
#define CHECK_THROWS(call, expected) \
    do { \
        int thrown = -1; \
        is_armed = true; \
        try { \
            call; \
        } catch (int value) { thrown = value; } \
        CHECK(thrown == (expected)); \
    } while (0)

static const MPI_Comm WORLD = MPI_COMM_WORLD;
enum { THROWN = 777 };
static bool is_armed;
static int rank, ranks, data[2];

/* Throws once for each CHECK_THROWS. */
static int trip() {
    if (!is_armed) return MPI_SUCCESS;
    is_armed = false;
    throw int(THROWN);
}

template <class Handle> static void handler(Handle *, int *code, ...) { throw *code; }

static void errors() {
    MPI_Errhandler errhandler;
    MPI_Request request;
    MPI_Win win;
    MPI_File file;
    MPI_Comm_create_errhandler(handler<MPI_Comm>, &errhandler), MPI_Comm_set_errhandler(WORLD, errhandler);
    CHECK_THROWS(MPI_Send(data, 1, MPI_INT, 99, 0, WORLD), MPI_ERR_RANK);
    CHECK_THROWS(MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER), MPI_ERR_OTHER);
    MPI_Irecv(data, 0, MPI_INT, rank, 0, WORLD, &request), MPI_Send(data, 2, MPI_INT, rank, 0, WORLD);
    CHECK_THROWS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Win_create(data, sizeof data, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_create_errhandler(handler<MPI_Win>, &errhandler), MPI_Win_set_errhandler(win, errhandler);
    CHECK_THROWS(MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    MPI_Win_free(&win);
    MPI_File_create_errhandler(handler<MPI_File>, &errhandler), MPI_File_set_errhandler(MPI_FILE_NULL, errhandler);
    CHECK_THROWS(MPI_File_open(WORLD, "/no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
}

static void representations() {
    MPI_File file;
    MPI_Aint extent;
    MPI_Register_datarep("throwing", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL,
                         [](MPI_Datatype, MPI_Aint *bytes, void *) { return *bytes = 4, trip(); }, NULL);
    MPI_File_open(MPI_COMM_SELF, "/proc/self/exe", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    is_armed = false;
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "throwing", MPI_INFO_NULL);
    CHECK_THROWS(MPI_File_get_type_extent(file, MPI_INT, &extent), THROWN);
    MPI_File_close(&file);
}

static void attributes() {
    MPI_Comm comm, copy;
    int key;
    MPI_Comm_create_keyval([](MPI_Comm, int, void *, void *, void *, int *) { return trip(); },
                           [](MPI_Comm, int, void *, void *) { return trip(); }, &key, NULL);
    MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_attr(comm, key, data);
    CHECK_THROWS(MPI_Comm_dup(comm, &copy), THROWN);
    CHECK(copy == MPI_COMM_NULL);
    CHECK_THROWS(MPI_Comm_free(&comm), THROWN);
    MPI_Barrier(comm), MPI_Comm_free(&comm);
}

static void generalised() {
    MPI_Request request;
    MPI_Grequest_start([](void *, MPI_Status *) { return trip(); }, [](void *) { return trip(); },
                       [](void *, int) { return trip(); }, NULL, &request);
    CHECK_THROWS(MPI_Cancel(&request), THROWN);
    MPI_Grequest_complete(request);
    CHECK_THROWS(MPI_Wait(&request, MPI_STATUS_IGNORE), THROWN);
    CHECK_THROWS(MPI_Request_free(&request), THROWN);
}

/* In a short reduction of two ranks, both call the function. */
static void operations() {
    MPI_Op op;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Op_create([](void *, void *, int *, MPI_Datatype *) { trip(); }, 1, &op);
    CHECK_THROWS(MPI_Reduce_local(data, data + 1, 1, MPI_INT, op), THROWN);
    if (ranks != 2) return;
    for (int round = 0; round < 3; round++) CHECK_THROWS(MPI_Allreduce(data, data + 1, 1, MPI_INT, op, WORLD), THROWN);
    CHECK_THROWS((MPI_Iallreduce(data, data + 1, 1, MPI_INT, op, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE)), THROWN);
    if (request != MPI_REQUEST_NULL) CHECK_THROWS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_OP);
}

int main() {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &ranks);
    errors(), representations(), attributes(), generalised(), operations();
    for (int count : {1, 100000}) {
        std::vector<int> ones(count, 1);
        MPI_Allreduce(MPI_IN_PLACE, ones.data(), count, MPI_INT, MPI_SUM, WORLD);
        CHECK(ones == std::vector<int>(count, ranks));
    }
    return MPI_Finalize();
}
