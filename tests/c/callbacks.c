/* Error handlers, added error codes, attributes, and the profiling interface.
 * setups: first */
#include "check.h"

static MPI_Comm failed_comm;
static int failed_code, sends_seen;
static char events[32];

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    sends_seen++;
    return PMPI_Send(buffer, count, type, to, tag, comm);
}

static void on_error(MPI_Comm *comm, int *code, ...) { failed_comm = *comm, failed_code = *code; }

static void handlers(void) {
    MPI_Errhandler handler, got;
    MPI_Comm parent, child;
    MPI_Request request;
    int two[2] = {0};
    MPI_Comm_dup(MPI_COMM_SELF, &parent);
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Comm_dup(parent, &child);
    MPI_Comm_get_errhandler(child, &got);
    CHECK(got == handler);
    MPI_Errhandler_free(&got), MPI_Errhandler_free(&handler), MPI_Comm_free(&parent);

    CHECK(MPI_Send(two, 1, MPI_INT, 5, 0, child) == MPI_ERR_RANK && failed_comm == child && failed_code == MPI_ERR_RANK);
    CHECK(MPI_Comm_call_errhandler(child, MPI_ERR_OTHER) == MPI_SUCCESS && failed_code == MPI_ERR_OTHER);
    /* A request's error goes to its communicator's handler, while the others are fatal. */
    MPI_Irecv(two, 1, MPI_INT, 0, 0, child, &request);
    MPI_Send(two, 2, MPI_INT, 0, 0, child);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_ERR_TRUNCATE && failed_code == MPI_ERR_TRUNCATE);
    CHECK_EQ(sends_seen, 2);

    /* An error with no owner goes to MPI_COMM_SELF, or to MPI_COMM_WORLD if only that has a handler. */
    MPI_Comm_get_errhandler(child, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    CHECK(MPI_Type_size(MPI_DATATYPE_NULL, two) == MPI_ERR_TYPE && failed_comm == WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    CHECK(MPI_Type_size(MPI_DATATYPE_NULL, two) == MPI_ERR_TYPE && failed_comm == MPI_COMM_SELF);
    MPI_Errhandler_free(&handler), MPI_Comm_free(&child);
}

static void added_codes(void) {
    char text[MPI_MAX_ERROR_STRING];
    int class, code, got, *last;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "out of cheese");
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &got);
    MPI_Error_string(code, text, &got);
    MPI_Error_class(code, &got);
    CHECK(class > MPI_ERR_LASTCODE && *last == class && got == class && !strcmp(text, "out of cheese"));
    CHECK_ERROR(MPI_Remove_error_class(class), MPI_ERR_ARG, "codes");
    CHECK(!MPI_Remove_error_string(code) && !MPI_Remove_error_code(code) && !MPI_Remove_error_class(class));
    CHECK_ERROR(MPI_Error_class(code, &got), MPI_ERR_ARG, "not an error code");
}

/* A value is a string. A copy drops its first letter, and fails at "!". */
static int on_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep) {
    (void)comm, (void)key, (void)state;
    *(char **)copy = (char *)value + 1, *keep = 1;
    return *(char *)value == '!' ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state) {
    int size;
    (void)key;
    strncat(state, value, 1);
    return MPI_Comm_size(comm, &size);
}

static const char *attribute(MPI_Comm comm, int key) {
    char *value;
    int found;
    CHECK_EQ(MPI_Comm_get_attr(comm, key, &value, &found), MPI_SUCCESS);
    return found ? value : "none";
}

static void attributes(void) {
    MPI_Comm comm, copy;
    int shifting, same, dropped, type_key;
    MPI_Comm_create_keyval(on_copy, on_delete, &shifting, events);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, on_delete, &same, events);
    MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &dropped, NULL);
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &type_key, NULL);
    MPI_Comm_dup(WORLD, &comm);
    CHECK_ERROR(MPI_Comm_set_attr(comm, type_key, NULL), MPI_ERR_KEYVAL, "communicator");
    CHECK_ERROR(MPI_Comm_set_attr(comm, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL, "predefined");
    MPI_Comm_set_attr(comm, same, "s");
    MPI_Comm_set_attr(comm, shifting, "!");
    CHECK_ERROR(MPI_Comm_dup(comm, &copy), MPI_ERR_OTHER, "copy callback");
    MPI_Comm_set_attr(comm, shifting, "ab");
    CHECK(!strcmp(events, "s!"));
    MPI_Attr_put(comm, dropped, "d");
    MPI_Comm_dup(comm, &copy);
    CHECK(*attribute(copy, shifting) == 'b' && *attribute(copy, same) == 's' && *attribute(copy, dropped) == 'n');
    MPI_Comm_delete_attr(copy, same);
    MPI_Comm_free(&copy), MPI_Comm_free(&comm);
    CHECK(!strcmp(events, "s!sbas"));

    events[0] = 0;
    MPI_Comm_set_attr(MPI_COMM_SELF, same, "1");
    MPI_Comm_set_attr(MPI_COMM_SELF, shifting, "2");
    MPI_Comm_free_keyval(&same);
    CHECK_EQ(same, MPI_KEYVAL_INVALID);
}

int main(void) {
    start();
    handlers();
    added_codes();
    attributes();
    finish();
    CHECK(!strcmp(events, "21"));
    return 0;
}
