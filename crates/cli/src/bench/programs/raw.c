/* What the machine allows with no library in the way. For two ranks, which use MPI only to meet and to agree
 * on times. BENCH_HOST names rank 1's host, if it is another; BENCH_DEVICE names the RDMA device. */
#include "common.h"
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stdatomic.h>
#include <sys/uio.h>
#include <unistd.h>

enum { BUFFERS = 4, TRAIN = 65000, TRAINS_AHEAD = 3 };
static atomic_long *line;
static char *out, *in;
static int tcp, udp, hop_socket, train;
static long turn;
static struct { char *out, *in; pid_t pid; } other;

static long checked(long outcome, const char *call) {
    if (outcome < 0) fail(call, strerror(errno));
    return outcome;
}

static void swap(void *mine, void *theirs, int bytes) {
    MPI_Sendrecv(mine, bytes, MPI_BYTE, 1 - rank, 0, theirs, bytes, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void line_hop(void) {
    while (atomic_load_explicit(line, memory_order_acquire) != turn + rank) {}
    atomic_store_explicit(line, turn + rank + 1, memory_order_release);
    turn += 2;
}

static void cache_line(void) {
    MPI_Win win;
    MPI_Aint bytes;
    int unit;
    MPI_Win_allocate_shared(4096, 1, MPI_INFO_NULL, WORLD, &line, &win);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &line);
    *line = turn = 0;
    measure(line_hop, 2);
    require(*line == turn);
    MPI_Win_free(&win);
}

static size_t next_buffer(void) { return (size_t)(turn++ % BUFFERS) * size; }

static void own_copy(void) {
    size_t at = next_buffer();
    if (rank == 1) memcpy(in + at, out + at, size);
}

/* The sender writes one half while the receiver reads the other. */
static void cross_copy(void) {
    size_t at = next_buffer() + (size_t)rank * size / 2;
    struct iovec here = {(rank ? in : out) + at, size / 2}, there = {(rank ? other.out : other.in) + at, size / 2};
    if ((rank ? process_vm_readv : process_vm_writev)(other.pid, &here, 1, &there, 1, 0) < 0)
        skipped = "this kernel does not let the ranks copy between their memories";
}

static void transfer(void (*step)(void)) {
    size_t span = (size_t)BUFFERS * size;
    other.out = out = filled(span, 1), other.in = in = filled(span, 2), other.pid = getpid();
    MPI_Sendrecv_replace(&other, sizeof other, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    turn = 0;
    measure(step, 1);
    fill(out, span, 3);
    timed(step, BUFFERS);
    if (rank == 1 && !skipped) verify(in, span, 3);
    MPI_Barrier(WORLD);
    free(out), free(in);
}

/* Polls without sleeping. Nothing here sends again, so a lost datagram ends the case. */
static long receive(int socket, void *buffer, size_t room) {
    double began = 0;
    for (long tries = 1;; tries++) {
        long got = recv(socket, buffer, room, MSG_DONTWAIT);
        if (got > 0) return got;
        if (got == 0 || errno != EAGAIN) fail("recv", got ? strerror(errno) : "closed");
        if (tries % 4096) continue;
        if (!began) began = MPI_Wtime();
        if (MPI_Wtime() - began > 2) fail("recv", "nothing for 2 s; a datagram may have been lost");
    }
}

static void receive_all(int socket, void *buffer, size_t bytes) {
    for (size_t at = 0; at < bytes;) at += receive(socket, (char *)buffer + at, bytes - at);
}

static void socket_hop(void) {
    long word = ++turn;
    if (rank == 0) checked(send(hop_socket, &word, 8, 0), "send");
    receive_all(hop_socket, &word, 8);
    if (rank == 1) checked(send(hop_socket, &word, 8, 0), "send");
    require(word == turn);
}

static void tcp_stream(void) {
    size_t base = next_buffer();
    for (int at = 0; rank == 0 && at < size;) at += checked(send(tcp, out + base + at, size - at, 0), "send");
    if (rank == 1) receive_all(tcp, in + base, size);
}

/* Trains of datagrams, each answered, with no more on their way than the receiver's socket holds. */
static void udp_stream(void) {
    size_t base = next_buffer();
    char answer = 0;
    int ahead = 0;
    for (int at = 0; at < size; at += train) {
        int bytes = size - at < train ? size - at : train;
        if (rank == 1) {
            receive_all(udp, in + base + at, bytes);
            checked(send(udp, &answer, 1, 0), "send");
            continue;
        }
        checked(send(udp, out + base + at, bytes, 0), "send");
        if (++ahead == TRAINS_AHEAD) receive(udp, &answer, 1), ahead--;
    }
    while (ahead--) receive(udp, &answer, 1);
}

static struct sockaddr_in address_of(int socket) {
    struct sockaddr_in at;
    socklen_t length = sizeof at;
    checked(getsockname(socket, (void *)&at, &length), "getsockname");
    return at;
}

/* Rank 0 connects to rank 1 by TCP, and UDP then uses the same two addresses. */
static void open_sockets(void) {
    const char *host = getenv("BENCH_HOST");
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(host ? INADDR_ANY : INADDR_LOOPBACK)}, far;
    int door = checked(socket(AF_INET, SOCK_STREAM, 0), "socket"), on = 1, room = MIB, mtu, other_mtu;
    if (rank == 1) checked(bind(door, (void *)&at, sizeof at), "bind"), checked(listen(door, 1), "listen");
    at = address_of(door);
    swap(&at, &far, sizeof at);
    if (rank == 0 && host) {
        struct addrinfo wanted = {.ai_family = AF_INET}, *found;
        int error = getaddrinfo(host, NULL, &wanted, &found);
        if (error) fail(host, gai_strerror(error));
        far.sin_addr = ((struct sockaddr_in *)found->ai_addr)->sin_addr;
        freeaddrinfo(found);
    }
    if (rank == 0) checked(connect(tcp = door, (void *)&far, sizeof far), "connect");
    else tcp = checked(accept(door, NULL, NULL), "accept"), close(door);
    setsockopt(tcp, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);

    udp = checked(socket(AF_INET, SOCK_DGRAM, 0), "socket");
    at = address_of(tcp), at.sin_port = 0;
    checked(bind(udp, (void *)&at, sizeof at), "bind");
    at = address_of(udp);
    swap(&at, &far, sizeof at);
    checked(connect(udp, (void *)&far, sizeof far), "connect");
    setsockopt(udp, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
    checked(getsockopt(udp, IPPROTO_IP, IP_MTU, &mtu, &(socklen_t){sizeof mtu}), "IP_MTU");
    swap(&mtu, &other_mtu, sizeof mtu);
    int segment = (mtu < other_mtu ? mtu : other_mtu) - 28;
    if (segment > TRAIN) segment = TRAIN;
    train = (TRAIN / segment < 64 ? TRAIN / segment : 64) * segment;
    if (!is("raw:udp-stream")) return;
    checked(setsockopt(udp, SOL_UDP, UDP_SEGMENT, &segment, sizeof segment), "UDP_SEGMENT");
    checked(setsockopt(udp, SOL_UDP, UDP_GRO, &on, sizeof on), "UDP_GRO");
}

static void over_sockets(void (*step)(void), int *socket) {
    open_sockets();
    hop_socket = *socket, turn = 0;
    if (step == socket_hop) measure(step, 2);
    else transfer(step);
    close(tcp), close(udp);
}

/* Rank 1 runs perftest's server, and rank 0 its client, which tries until the server listens. */
static double perftest(void) {
    char command[256], text[256];
    snprintf(command, sizeof command, "ib_write_bw -d \"$BENCH_DEVICE\" -F -N -s %d -t %d -Q 1 -D 2 -f 0 --output bandwidth %s 2>&1",
             size, BUFFERS, rank ? "" : "\"${BENCH_HOST:-127.0.0.1}\"");
    double mib_a_second = 0;
    for (int tries = rank ? 1 : 20, status = 1; status; usleep(250000)) {
        FILE *output = popen(command, "r");
        if (!output) fail("ib_write_bw", strerror(errno));
        for (*text = 0; fgets(text, sizeof text, output);) sscanf(text, "%lf", &mib_a_second);
        if ((status = pclose(output)) && !--tries) fail("ib_write_bw", text);
    }
    MPI_Bcast(&mib_a_second, 1, MPI_DOUBLE, 0, WORLD);
    return mib_a_second;
}

static void ib_write_bw(void) {
    int has = system("command -v ib_write_bw >/dev/null") == 0, both;
    MPI_Allreduce(&has, &both, 1, MPI_INT, MPI_MIN, WORLD);
    if (!both) {
        skipped = "ib_write_bw is not installed; it is in the package perftest";
        return;
    }
    /* It says 0 if it was disturbed while it timed the processor's clock. */
    double mib_a_second = 0;
    for (int tries = 0; tries < 3 && mib_a_second <= 0; tries++) mib_a_second = perftest();
    if (mib_a_second <= 0) fail("ib_write_bw", "it gave no figure");
    result = size / (mib_a_second * MIB) * 1e6;
}

static int run(void) {
    if (is("raw:cache-line")) cache_line();
    else if (is("raw:memcpy")) transfer(own_copy);
    else if (is("raw:cross-copy")) transfer(cross_copy);
    else if (is("raw:udp-hop")) over_sockets(socket_hop, &udp);
    else if (is("raw:tcp-hop")) over_sockets(socket_hop, &tcp);
    else if (is("raw:udp-stream")) over_sockets(udp_stream, &udp);
    else if (is("raw:tcp-stream")) over_sockets(tcp_stream, &tcp);
    else if (is("raw:ib_write_bw")) ib_write_bw();
    else return 0;
    return 1;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run); }
