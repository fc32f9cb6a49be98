/* The arguments of spawning, its errors, its failures and its leaks. The first argument names the part. */
#include "jobs.h"
#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

static int attribute(int key) {
    int *value, flag;
    MPI_Comm_get_attr(WORLD, key, &value, &flag);
    CHECK(flag);
    return *value;
}

/* Tells the parent how this rank was started. */
static void report(int count, char **arguments) {
    char text[1024], folder[512], host[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Get_processor_name(host, &length);
    CHECK(getcwd(folder, sizeof folder));
    const char *colour = getenv("COLOUR");
    snprintf(text, sizeof text, "%d of %d in %d: program %d [%s] %s %s %s", rank, ranks, attribute(MPI_UNIVERSE_SIZE),
             attribute(MPI_APPNUM), count > 2 ? arguments[2] : "", colour ? colour : "plain", host, strrchr(folder, '/'));
    MPI_Send(text, sizeof text, MPI_CHAR, 0, 0, parent());
}

static void print_reports(MPI_Comm children) {
    char text[1024];
    int size;
    MPI_Comm_remote_size(children, &size);
    for (int child = 0; child < size && rank == 0; child++) {
        MPI_Recv(text, sizeof text, MPI_CHAR, child, 0, children, MPI_STATUS_IGNORE);
        puts(text);
    }
    MPI_Comm_disconnect(&children);
}

static void multiple(void) {
    char *commands[] = {program, "spawns", program}, *first[] = {"report", "a 'b' $c", NULL}, *other[] = {"report", NULL};
    char **arguments[] = {first, other, other};
    int counts[] = {2, 1, 3}, codes[7] = {-1, -1, -1, -1, -1, -1, -1}, root = ranks - 1;
    MPI_Info infos[3] = {MPI_INFO_NULL};
    MPI_Comm children;
    mkdir("inner", 0700);
    MPI_Info_create(&infos[1]), MPI_Info_create(&infos[2]);
    MPI_Info_set(infos[1], "wdir", "inner"), MPI_Info_set(infos[1], "path", "/nowhere:.");
    MPI_Info_set(infos[1], "env", "A=1\r\nCOLOUR=red=ish\n");
    MPI_Info_set(infos[2], "soft", "1,8"), MPI_Info_set(infos[2], "appnum", "9"), MPI_Info_set(infos[2], "wdir", "inner");
    if (rank == root) MPI_Comm_spawn_multiple(3, commands, arguments, counts, infos, root, WORLD, &children, codes);
    else MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, WORLD, &children, codes);
    for (int at = 0; at < 7; at++) CHECK_EQ(codes[at], at < 4 ? MPI_SUCCESS : at < 6 ? MPI_ERR_SPAWN : -1);
    print_reports(children);
}

static void errors(void) {
    MPI_Comm children;
    MPI_Info info;
    int codes[2] = {0, 0};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
#define SPAWN(command, count, info, root) MPI_Comm_spawn(command, MPI_ARGV_NULL, count, info, root, WORLD, &children, codes)
    CHECK_ERROR(SPAWN("./missing", 2, MPI_INFO_NULL, 0), MPI_ERR_SPAWN, "No such file");
    CHECK(codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN && children == MPI_COMM_NULL);
    CHECK_ERROR(SPAWN("true", 2, MPI_INFO_NULL, 0), MPI_ERR_SPAWN, "without calling MPI_Init");
    CHECK_ERROR(SPAWN("false", 1, MPI_INFO_NULL, 0), MPI_ERR_SPAWN, "exited with status 1");
    CHECK_ERROR(SPAWN(program, 0, MPI_INFO_NULL, 0), MPI_ERR_SPAWN, "no program");
    CHECK_ERROR(SPAWN(program, -1, MPI_INFO_NULL, 0), MPI_ERR_ARG, "maxprocs -1");
    CHECK_ERROR(SPAWN(NULL, 1, MPI_INFO_NULL, 0), MPI_ERR_ARG, "command is a null pointer");
    CHECK_ERROR(SPAWN(program, 1, MPI_INFO_NULL, ranks), MPI_ERR_ROOT, "there is no rank");
    const char *keys[][3] = {{"wdir", "/nowhere", "cannot work in"}, {"host", "-oops", "not a host's name"}, {"hostfile", "none", "hostfile="}};
    for (int at = 0; at < LENGTH(keys); at++) {
        MPI_Info_create(&info), MPI_Info_set(info, keys[at][0], keys[at][1]);
        CHECK_ERROR(SPAWN(program, 1, info, 0), MPI_ERR_SPAWN, keys[at][2]);
    }
    print_reports(spawn(WORLD, 1, "report", NULL));
}

static int entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    CHECK(folder);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int lines(const char *path) {
    int count = 0;
    FILE *file = fopen(path, "r");
    CHECK(file);
    for (int byte; (byte = getc(file)) != EOF;) count += byte == '\n';
    fclose(file);
    return count;
}

/* The descriptors and threads of a process. */
static int handles(const char *process) {
    char descriptors[64], threads[64];
    sprintf(descriptors, "/proc/%s/fd", process), sprintf(threads, "/proc/%s/task", process);
    return entries(descriptors) + entries(threads);
}

/* Children end a little after their parent has disconnected. A child that is not reaped keeps its launcher's threads. */
static void await_handles(const char *process, int most) {
    for (int tries = 0; handles(process) > most && tries < 2000; tries++) nanosleep(&(struct timespec){0, 10000000}, NULL);
    CHECK_BELOW(handles(process), most + 1);
}

static void rounds(int count, const char *launcher) {
    enum { WARM = 70 };
    int own = handles("self") + 8, launchers = handles(launcher) + 8, mappings = 0;
    long heap = 0;
    for (int round = 1; round <= WARM + count; round++) {
        MPI_Comm children = spawn(WORLD, 1, "greet", NULL), all = merged(children, 0);
        all_pairs(all, 8);
        MPI_Comm_free(&all), MPI_Comm_disconnect(&children);
        if (round != WARM && round != WARM + count) continue;
        await_handles("self", own), await_handles(launcher, launchers);
        if (round == WARM) heap = mallinfo2().uordblks, mappings = lines("/proc/self/maps");
    }
    /* A peer's state alone has over 400 bytes. */
    CHECK_BELOW(mallinfo2().uordblks - heap, 24 * KIB);
    CHECK_BELOW(lines("/proc/self/maps") - mappings, 24);
}

int main(int count, char **arguments) {
    start();
    program = arguments[0];
    MPI_Comm other = parent();
    const char *part = arguments[1];
#define IS(name) !strcmp(part, name)
    if (IS("report")) report(count, arguments);
    if (IS("multiple")) multiple();
    if (IS("errors")) errors();
    if (IS("place")) print_reports(spawn(WORLD, atoi(arguments[2]), "report", arguments[3]));
    if (IS("rounds")) rounds(atoi(arguments[2]), count > 3 ? arguments[3] : "self");
    if (IS("greet")) {
        MPI_Comm all = merged(other, 1);
        all_pairs(all, 8);
        MPI_Comm_free(&all), MPI_Comm_disconnect(&other);
    }
    /* The parent waits for any of two children, whose part is the second argument. */
    if (IS("wait") || IS("survive")) {
        other = spawn(WORLD, 2, arguments[2], NULL);
        puts("ready"), fflush(stdout);
        if (IS("survive")) MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
        int failed = IS("wait") ? MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE) : MPI_Barrier(other);
        puts(failed ? "the parent goes on" : "heard");
    }
    if (IS("part")) {
        other = spawn(WORLD, 1, "leave and crash", NULL);
        MPI_Comm_disconnect(&other);
        sleep(2), puts("the parent goes on");
    }
    if (IS("leave and crash")) MPI_Comm_disconnect(&other), raise(SIGKILL);
    if (IS("crash") && rank == 1) raise(SIGKILL);
    if (IS("abort") && rank == 1) MPI_Abort(WORLD, 7);
    if (IS("crash") || IS("abort")) MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN), MPI_Barrier(other);
    if (IS("slow") && rank == 0) sleep(7), MPI_Send(NULL, 0, MPI_INT, 0, 0, other);
    if (IS("hang")) pause();
    return finish();
}
