/* MPI_T: settings and counters, from before MPI_Init until after MPI_Finalize.
 * setups: plain */
#include "check.h"

#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

static MPI_T_pvar_session session;

static MPI_T_cvar_handle control(const char *name) {
    int index, count;
    MPI_T_cvar_handle handle;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

static MPI_T_pvar_handle counter(const char *name, int class) {
    int index, count;
    MPI_T_pvar_handle handle;
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    CHECK_EQ(count, 1);
    return handle;
}

static long long value_of(MPI_T_pvar_handle handle) {
    unsigned long long value;
    OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

/* Every variable is in one category, is found by its name, and can be read. */
static void walk(void) {
    int categories, cvars, pvars, indices[200], found, len, count, class;
    char name[100];
    OK(MPI_T_cvar_get_num(&cvars));
    OK(MPI_T_pvar_get_num(&pvars));
    OK(MPI_T_category_get_num(&categories));
    CHECK(cvars > 8 && pvars > 8);
    for (int category = 0; category < categories; category++) {
        int own_cvars, own_pvars;
        OK(MPI_T_category_get_info(category, NULL, NULL, NULL, NULL, &own_cvars, &own_pvars, NULL));
        OK(MPI_T_category_get_cvars(category, 200, indices));
        for (int at = 0; at < own_cvars; at++, cvars--) {
            MPI_Datatype type;
            MPI_T_cvar_handle handle;
            len = sizeof name;
            OK(MPI_T_cvar_get_info(indices[at], name, &len, NULL, &type, NULL, NULL, NULL, NULL, NULL));
            CHECK(len == (int)strlen(name) + 1 && !MPI_T_cvar_get_index(name, &found) && found == indices[at]);
            OK(MPI_T_cvar_handle_alloc(found, NULL, &handle, &count));
            void *value = malloc(type == MPI_CHAR ? (size_t)count : sizeof(double));
            OK(MPI_T_cvar_read(handle, value));
            CHECK(!MPI_T_cvar_handle_free(&handle) && handle == MPI_T_CVAR_HANDLE_NULL);
            free(value);
        }
        OK(MPI_T_category_get_pvars(category, 200, indices));
        for (int at = 0; at < own_pvars; at++, pvars--) {
            len = sizeof name;
            OK(MPI_T_pvar_get_info(indices[at], name, &len, NULL, &class, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
            CHECK(!MPI_T_pvar_get_index(name, class, &found) && found == indices[at]);
        }
    }
    CHECK(cvars == 0 && pvars == 0);
    CHECK_EQ(MPI_T_category_get_cvars(categories, 1, indices), MPI_T_ERR_INVALID_INDEX);
}

static void settings(void) {
    int index, items, len = 0, value = 1;
    double seconds = 77.5;
    char text[256];
    MPI_T_enum actions;
    OK(MPI_T_cvar_get_index("TRAMLINE_DEADLOCK", &index));
    OK(MPI_T_cvar_get_info(index, NULL, &len, NULL, NULL, &actions, NULL, NULL, NULL, NULL));
    CHECK_EQ(len, sizeof "TRAMLINE_DEADLOCK");
    CHECK(!MPI_T_enum_get_info(actions, &items, NULL, NULL) && items == 3);
    len = 4;
    CHECK(!MPI_T_enum_get_item(actions, 1, &value, text, &len) && !strcmp(text, "rep"));
    CHECK_EQ(MPI_T_enum_get_item(actions, 3, &value, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    OK(MPI_T_cvar_write(control("TRAMLINE_DEADLOCK"), &value));
    CHECK(!MPI_T_cvar_read(control("TRAMLINE_DEADLOCK"), &items) && items == value);
    OK(MPI_T_cvar_write(control("TRAMLINE_PEER_TIMEOUT"), &seconds));
    seconds = 0;
    CHECK(!MPI_T_cvar_read(control("TRAMLINE_PEER_TIMEOUT"), &seconds) && seconds == 77.5);
    OK(MPI_T_cvar_write(control("TRAMLINE_EAGER_LIMIT"), "1024"));
    CHECK_EQ(MPI_T_cvar_write(control("TRAMLINE_EAGER_LIMIT"), "much"), MPI_T_ERR_INVALID);
    CHECK(!MPI_T_cvar_read(control("TRAMLINE_EAGER_LIMIT"), text) && !strcmp(text, "1K"));
    CHECK_EQ(MPI_T_cvar_read(MPI_T_CVAR_HANDLE_NULL, text), MPI_T_ERR_INVALID_HANDLE);
}

static void exchange(int len) {
    static char bytes[2000];
    MPI_Sendrecv_replace(bytes, len, MPI_CHAR, next, 0, next, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(void) {
    int number, before, off = 0;
    unsigned long long value = 50;
    CHECK_EQ(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &number));
    OK(MPI_T_pvar_session_create(&session));
    CHECK_EQ(MPI_T_cvar_get_index("any", &number), MPI_T_ERR_INVALID_NAME);
    walk(), settings();
    OK(MPI_T_category_changed(&before));
    MPI_T_pvar_handle eager = counter("eager_messages", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle announced = counter("rendezvous_bytes", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle waiting = counter("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL);

    start();
    CHECK_EQ(MPI_T_cvar_write(control("TRAMLINE_EAGER_LIMIT"), "1"), MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_cvar_write(control("TRAMLINE_LOG"), &off));
    exchange(1);
    CHECK_EQ(value_of(eager), 0);
    CHECK_EQ(MPI_T_pvar_start(session, waiting), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQ(MPI_T_pvar_reset(session, waiting), MPI_T_ERR_PVAR_NO_WRITE);
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    /* The limit that was written decides each message's way. */
    exchange(1000), exchange(1000), exchange(2000);
    CHECK(value_of(eager) == 2 && value_of(announced) == 2000);
    OK(MPI_T_pvar_stop(session, eager));
    exchange(1);
    CHECK(!MPI_T_pvar_readreset(session, eager, &value) && value == 2 && value_of(eager) == 0);
    CHECK(!MPI_T_pvar_write(session, eager, &value) && !MPI_T_pvar_start(session, eager));

    MPI_Send(NULL, 0, MPI_CHAR, 0, 1, MPI_COMM_SELF);
    MPI_Probe(0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(value_of(waiting) == 1 && value_of(eager) == 3);
    MPI_Recv(NULL, 0, MPI_CHAR, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(value_of(waiting) == 0 && !MPI_T_category_changed(&number) && number > before);
    walk();
    MPI_Finalize();

    CHECK_EQ(value_of(announced), 2000);
    CHECK(!MPI_T_pvar_handle_free(session, &eager) && eager == MPI_T_PVAR_HANDLE_NULL);
    OK(MPI_T_pvar_session_free(&session));
    CHECK_EQ(MPI_T_pvar_read(session, announced, &value), MPI_T_ERR_INVALID_SESSION);
    OK(MPI_T_finalize());
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
