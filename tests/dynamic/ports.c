/* Jobs that were started separately. The first argument is the role. */
#include "jobs.h"
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

static void nap(void) { nanosleep(&(struct timespec){0, 10000000}, NULL); }

static void talk(MPI_Comm other, int is_client) {
    MPI_Comm all = merged(other, is_client);
    all_pairs(all, 8), all_pairs(all, 300 * KIB);
    if (rank_in(all) == 0) printf("%d ranks have talked\n", size_of(all));
    MPI_Comm_free(&all), MPI_Comm_disconnect(&other);
}

/* If it `survives`, its first client crashes. */
static void serve(int clients, int survives) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm client;
    if (rank == ranks - 1) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("a service/..", MPI_INFO_NULL, port);
    puts("ready"), fflush(stdout);
    while (clients--) {
        MPI_Comm_accept(port, MPI_INFO_NULL, ranks - 1, WORLD, &client);
        if (!survives) {
            talk(client, 0);
            continue;
        }
        survives = 0;
        MPI_Comm_set_errhandler(client, MPI_ERRORS_RETURN);
        CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, client, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED, "of job");
        MPI_Comm_disconnect(&client);
    }
    if (rank == ranks - 1) MPI_Unpublish_name("a service/..", MPI_INFO_NULL, port), MPI_Close_port(port);
}

static MPI_Comm call(void) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm server;
    if (rank == 0) MPI_Lookup_name("a service/..", MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &server);
    return server;
}

static void join(int listens) {
    struct sockaddr_un address = {AF_UNIX, "socket"};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    char text[6];
    MPI_Comm other;
    if (listens) CHECK(!bind(fd, (void *)&address, sizeof address) && !listen(fd, 1) && (fd = accept(fd, NULL, NULL)) >= 0);
    else while (connect(fd, (void *)&address, sizeof address)) nap();
    MPI_Comm_join(fd, &other);
    CHECK(write(fd, "after", 6) == 6 && recv(fd, text, 6, MSG_WAITALL) == 6 && !strcmp(text, "after"));
    talk(other, !listens);
}

static void errors(void) {
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    MPI_Info hasty;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Info_create(&hasty), MPI_Info_set(hasty, "timeout", "0.05");
    MPI_Open_port(MPI_INFO_NULL, port);
    CHECK_ERROR(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, WORLD, &other), MPI_ERR_PORT, "not the name of a port");
    CHECK_ERROR(MPI_Comm_connect(port, hasty, 0, WORLD, &other), MPI_ERR_PORT, "timed out");
    CHECK_ERROR(MPI_Comm_accept(port, hasty, 0, WORLD, &other), MPI_ERR_PORT, "timed out");
    CHECK_ERROR(MPI_Comm_join(-1, &other), MPI_ERR_ARG, "not a descriptor");
    CHECK_ERROR(MPI_Comm_join(1, &other), MPI_ERR_OTHER, "cannot join");
    CHECK_ERROR(MPI_Lookup_name("nobody", MPI_INFO_NULL, found), MPI_ERR_NAME, "\"nobody\"");
    CHECK_ERROR(MPI_Unpublish_name("nobody", MPI_INFO_NULL, port), MPI_ERR_SERVICE, "has not published");
    if (rank == 0) CHECK(!MPI_Publish_name("twice", MPI_INFO_NULL, port));
    MPI_Barrier(WORLD);
    CHECK(!MPI_Lookup_name("twice", MPI_INFO_NULL, found) && !strcmp(found, port) == (rank == 0));
    CHECK_ERROR(MPI_Publish_name("twice", MPI_INFO_NULL, "another"), MPI_ERR_SERVICE, "unpublish that first");
    CHECK(!MPI_Close_port(port));
    CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT, "has closed it");
    CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other), MPI_ERR_PORT, "has closed it");
    CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &other), MPI_ERR_PORT, "it is closed");
}

int main(int count, char **arguments) {
    start();
    const char *role = arguments[1];
#define IS(name) !strcmp(role, name)
    if (IS("serve") || IS("survive")) serve(count > 2 ? atoi(arguments[2]) : 1, IS("survive"));
    if (IS("call")) talk(call(), 1);
    if (IS("crash")) call(), MPI_Barrier(WORLD), sleep(1), raise(SIGKILL);
    if (IS("listen") || IS("join")) join(IS("listen"));
    if (IS("errors")) errors();
    return finish();
}
