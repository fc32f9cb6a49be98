/* Attributes, info keys, error codes and lists of requests in numbers that quadratic work would not finish.
 * ranks: 1
 * setups: first
 * large */
#include "check.h"

enum { N = 500000 };
static int numbers[N], deleted;

static int delete(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)state;
    CHECK(*(int *)value == key && (int *)value == &numbers[N - 1 - deleted++ % N]);
    return MPI_SUCCESS;
}

static void attributes(void) {
    MPI_Comm comm, copy;
    int *value, found;
    MPI_Comm_dup(WORLD, &comm);
    for (int i = 0; i < N; i++) {
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete, &numbers[i], NULL);
        MPI_Comm_set_attr(comm, numbers[i], &numbers[i]);
    }
    MPI_Comm_dup(comm, &copy);
    for (int i = 0; i < N; i++) CHECK(!MPI_Comm_get_attr(copy, numbers[i], &value, &found) && found && value == &numbers[i]);
    MPI_Comm_free(&comm), MPI_Comm_free(&copy);
    CHECK_EQ(deleted, 2 * N);
}

static void keys(void) {
    MPI_Info info;
    char key[MPI_MAX_INFO_KEY + 1];
    MPI_Info_create(&info);
    for (int i = 0; i < N; i++) sprintf(key, "%d", i), MPI_Info_set(info, key, key);
    for (int i = 0; i < N; i++) CHECK(!MPI_Info_get_nthkey(info, i, key) && atoi(key) == i);
    for (int i = N; i--;) CHECK(!MPI_Info_get_nthkey(info, i, key) && atoi(key) == i);
    for (int i = 0; i < N; i++) CHECK(!MPI_Info_get_nthkey(info, 0, key) && atoi(key) == i && !MPI_Info_delete(info, key));
}

static void codes(void) {
    int class, found;
    MPI_Add_error_class(&class);
    for (int i = 0; i < N; i++) MPI_Add_error_code(class, &numbers[i]);
    for (int i = 0; i < N; i++) CHECK(!MPI_Error_class(numbers[i], &found) && found == class && !MPI_Remove_error_code(numbers[i]));
    MPI_Remove_error_class(class);
}

static void requests(void) {
    static MPI_Request list[N];
    int index;
    for (int i = 0; i < N; i++) MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &list[i]);
    for (int i = 0; i <= N; i++) {
        MPI_Waitany(N, list, &index, MPI_STATUS_IGNORE);
        CHECK_EQ(index, i < N ? i : MPI_UNDEFINED);
    }
}

int main(void) {
    start();
    attributes(), keys(), codes(), requests();
    return finish();
}
