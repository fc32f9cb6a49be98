// Another MPI's C++ bindings on our C library, on two ranks. Each callback needs more of it than MPI's functions.
#include <cassert>
#include <cstring>
#include <mpi.h>

static int calls;

static void concatenate(const void *left, void *right, int count, const MPI::Datatype &type) {
    assert(count == 1 && type == MPI::INT);
    *static_cast<int *>(right) += 10 * *static_cast<const int *>(left);
}

static void handler(MPI::Comm &comm, int *code, ...) { calls += comm == MPI::COMM_WORLD && *code == MPI::ERR_RANK; }

static int copy(const MPI::Comm &comm, int, void *state, void *, void *out, bool &flag) {
    calls += comm == MPI::COMM_WORLD;
    *static_cast<void **>(out) = state;
    flag = true;
    return MPI::SUCCESS;
}

static int forget(MPI::Comm &comm, int, void *value, void *state) {
    calls += comm.Get_size() == 2 && value == state;
    return MPI::SUCCESS;
}

[[maybe_unused]] static void attributes() {
    calls = 0;
    int key = MPI::Comm::Create_keyval(copy, forget, &calls);
    void *value;
    MPI::COMM_WORLD.Set_attr(key, nullptr);
    MPI::Intracomm twin = MPI::COMM_WORLD.Dup();
    assert(twin.Get_attr(key, &value) && value == &calls);
    twin.Free();
    assert(calls == 2);
}

template <typename Call> static int class_thrown_by(Call call) {
    try {
        call();
    } catch (MPI::Exception &error) {
        return error.Get_error_class();
    }
#if defined(OPEN_MPI) && !OMPI_HAVE_CXX_EXCEPTION_SUPPORT
    return MPI::mpi_errno;
#else
    return MPI::SUCCESS;
#endif
}

int main() {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, digit, number;
    MPI::Init();
    MPI_Get_library_version(library, &length);
    assert(strstr(library, "Tramline") && MPI::COMM_WORLD.Get_size() == 2);

    MPI::Op op;
    op.Init(concatenate, false);
    digit = MPI::COMM_WORLD.Get_rank() + 1;
    MPI::COMM_WORLD.Allreduce(&digit, &number, 1, MPI::INT, op);
    op.Free();
    assert(number == 12);

    auto send_to_nobody = [] { MPI::COMM_WORLD.Send(nullptr, 0, MPI::INT, 2, 0); };
    MPI::Errhandler own = MPI::Comm::Create_errhandler(handler);
    MPI::COMM_WORLD.Set_errhandler(own);
    own.Free();
    class_thrown_by(send_to_nobody);
    // MPICH's bindings call the handler once more themselves.
    assert(calls >= 1);
    MPI::COMM_WORLD.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    assert(class_thrown_by(send_to_nobody) == MPI::ERR_RANK);

#ifdef OPEN_MPI
    assert(class_thrown_by([] { MPI::Comm::Create_keyval(copy, forget, nullptr); }) == MPI_ERR_UNSUPPORTED_OPERATION);
#else
    attributes();
#endif
    MPI::Finalize();
}
