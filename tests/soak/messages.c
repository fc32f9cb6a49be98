/* Two-sided messages. The model is MPI's rule of order: a receive gets, from the source that its status
 * names, the first message that it accepts and that no earlier receive took. */
#include "soak.h"

enum { MOST_MESSAGES = 300, TAGS = 3, RING_TAG = TAGS, CANCEL_TAG, VERDICT_TAG };
enum { STANDARD, SYNCHRONOUS, BUFFERED, READY };

typedef struct {
    int from, to, tag, mode;
    size_t len;
    const void *bytes;
    bool is_taken;
} Message;

typedef struct {
    int source, tag;
    Buffer buffer;
} Receive;

static Message all[MOST_MESSAGES];
static int total;

static bool accepts(int source, int tag, const Message *m) {
    return (source == MPI_ANY_SOURCE || source == m->from) && (tag == MPI_ANY_TAG || tag == m->tag);
}

static void send_one(Team team, const Message *m, Buffer *b, MPI_Request *request, bool may_block) {
    static __typeof__(MPI_Send) *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    static __typeof__(MPI_Isend) *const immediate[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    static __typeof__(MPI_Isend) *const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    *b = new_buffer(m->len, m->bytes, false);
    *request = MPI_REQUEST_NULL;
    if ((may_block || m->mode == BUFFERED) && own(2)) {
        blocking[m->mode](b->start, b->count, b->type, m->to, m->tag, team.comm);
    } else if (own(4)) {
        immediate[m->mode](b->start, b->count, b->type, m->to, m->tag, team.comm, request);
    } else {
        persistent[m->mode](b->start, b->count, b->type, m->to, m->tag, team.comm, request);
        MPI_Start(request);
    }
}

/* Starts a receive. If it `may_block`, it may probe first, or finish at once and set `status`. */
static void receive_one(Team team, Receive *r, MPI_Request *request, MPI_Status *status, bool may_block) {
    int way = own(may_block ? 8 : 2), source = r->source, tag = r->tag, len = 0, found = 0;
    MPI_Message message;
    if (way == 4) MPI_Probe(source, tag, team.comm, status);
    while (way == 5 && !found) MPI_Iprobe(source, tag, team.comm, &found, status);
    if (way == 6) MPI_Mprobe(source, tag, team.comm, &message, status);
    while (way == 7 && !found) MPI_Improbe(source, tag, team.comm, &found, &message, status);
    if (way >= 4) MPI_Get_count(status, MPI_BYTE, &len), source = status->MPI_SOURCE, tag = status->MPI_TAG;
    for (Message *m = all; way < 4 && m < all + total; m++)
        if (m->to == team.rank && accepts(source, tag, m) && (int)m->len > len) len = m->len;
    Buffer b = r->buffer = new_buffer(len, NULL, false);
    *request = MPI_REQUEST_NULL;
    if (way == 0) MPI_Irecv(b.start, b.count, b.type, source, tag, team.comm, request);
    if (way == 1) MPI_Recv_init(b.start, b.count, b.type, source, tag, team.comm, request), MPI_Start(request);
    if (way >= 2 && way < 6) MPI_Recv(b.start, b.count, b.type, source, tag, team.comm, status);
    if (way == 6) MPI_Mrecv(b.start, b.count, b.type, &message, status);
    if (way == 7) MPI_Imrecv(b.start, b.count, b.type, &message, request);
}

static void check_receive(Team team, Receive *r, const MPI_Status *status) {
    Message *m = all;
    while (m < all + total && (m->is_taken || m->to != team.rank || !accepts(status->MPI_SOURCE, r->tag, m))) m++;
    CHECK(m < all + total && accepts(r->source, r->tag, m) && m->tag == status->MPI_TAG);
    int len;
    MPI_Get_count(status, MPI_BYTE, &len);
    CHECK(len == (int)m->len);
    m->is_taken = true;
    end_buffer(&r->buffer, m->bytes, m->len);
}

/* Completes the requests that are not null by one of MPI's ways, and frees those that are persistent. */
static void complete(int count, MPI_Request *requests, MPI_Status *statuses) {
    int way = own(6), done = 0, flag = 0, indices[MOST_MESSAGES];
    MPI_Status some[MOST_MESSAGES];
    if (way < 2) {
        bool is_open[MOST_MESSAGES];
        for (int i = 0; i < count; i++) is_open[i] = requests[i] != MPI_REQUEST_NULL;
        if (way == 0) MPI_Waitall(count, requests, some);
        while (way == 1 && !flag) MPI_Testall(count, requests, &flag, some);
        for (int i = 0; i < count; i++)
            if (is_open[i]) statuses[i] = some[i];
    }
    while (way >= 2 && done != MPI_UNDEFINED) {
        if (way == 2) MPI_Waitsome(count, requests, &done, indices, some);
        if (way == 3) MPI_Testsome(count, requests, &done, indices, some);
        if (way == 4) MPI_Waitany(count, requests, indices, some), done = 1;
        if (way == 5) MPI_Testany(count, requests, indices, &done, some);
        if (way >= 4 && done && indices[0] == MPI_UNDEFINED) done = MPI_UNDEFINED;
        for (int i = 0; i < done; i++) statuses[indices[i]] = some[i];
    }
    for (int i = 0; i < count; i++)
        if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(requests + i);
}

void messages(Team team) {
    doing("messages");
    bool receives_first = shared(2), is_ready = receives_first && shared(2), is_flood = !shared(12);
    bool any_source = shared(2), any_tag = shared(2);
    total = 1 + shared(is_flood ? MOST_MESSAGES : 12);
    int room = 0, sends = 0, receives = 0;
    static Receive wanted[MOST_MESSAGES];
    for (Message *m = all; m < all + total; m++) {
        /* A flood is between one pair, so that it uses up their credit. */
        m->from = is_flood && m > all ? all->from : (int)shared(team.size);
        m->to = is_flood && m > all ? all->to : (int)shared(team.size);
        m->tag = shared(TAGS), m->mode = shared(2) ? STANDARD : shared(3 + is_ready), m->is_taken = false;
        m->len = is_flood ? shared(2) ? shared_size(70000) : 4 * shared_size(17000) : shared_size(MOST_BYTES);
        m->bytes = noise(shared(1 << 16));
        if (m->from == team.rank && m->mode == BUFFERED) room += m->len + MPI_BSEND_OVERHEAD;
        if (m->to != team.rank) continue;
        int place = own(++receives);
        wanted[receives - 1] = wanted[place];
        wanted[place] = (Receive){.source = any_source ? MPI_ANY_SOURCE : m->from, .tag = any_tag ? MPI_ANY_TAG : m->tag};
    }
    /* Receives of one shape cannot starve each other, and nor can later ones that take anything. */
    bool has_wild_tail = !shared(3);
    for (int i = own(receives + 1); has_wild_tail && i < receives; i++)
        wanted[i].source = MPI_ANY_SOURCE, wanted[i].tag = MPI_ANY_TAG;

    static Buffer sent[MOST_MESSAGES];
    static MPI_Request sending[MOST_MESSAGES], receiving[MOST_MESSAGES];
    static MPI_Status statuses[MOST_MESSAGES], unused[MOST_MESSAGES];
    void *attached = malloc(room + 1);
    if (room) MPI_Buffer_attach(attached, room);
    for (int i = 0; receives_first && i < receives; i++) receive_one(team, wanted + i, receiving + i, statuses + i, false);
    if (is_ready) MPI_Barrier(team.comm);
    for (Message *m = all; m < all + total; m++)
        if (m->from == team.rank) send_one(team, m, sent + sends, sending + sends, receives_first), sends++;
    for (int i = 0; !receives_first && i < receives; i++) receive_one(team, wanted + i, receiving + i, statuses + i, true);
    complete(sends, sending, unused);
    sends = 0;
    for (Message *m = all; m < all + total; m++)
        if (m->from == team.rank) end_buffer(sent + sends++, m->bytes, m->len);
    complete(receives, receiving, statuses);
    for (int i = 0; i < receives; i++) check_receive(team, wanted + i, statuses + i);
    if (room) MPI_Buffer_detach(&attached, &room);
    free(attached);
    /* Otherwise a wildcard could take a message of the next step. */
    if (any_source || has_wild_tail) MPI_Barrier(team.comm);
}

/* Passes messages round, using the same two buffers each time. */
void ring(Team team) {
    doing("a ring");
    int shift = shared(team.size), to = (team.rank + shift) % team.size, from = (team.rank + team.size - shift) % team.size;
    size_t len = shared_size(MOST_BYTES), name = shared(1 << 16), laps = 1 + shared(len < 4096 ? 40 : 4);
    Buffer b[2] = {new_buffer(len, noise(name + team.rank), false), new_buffer(len, NULL, false)};
    MPI_Request requests[2][2];
    for (int i = 0; i < 2; i++) {
        MPI_Send_init(b[i].start, b[i].count, b[i].type, to, RING_TAG, team.comm, &requests[i][0]);
        MPI_Recv_init(b[!i].start, b[!i].count, b[!i].type, from, RING_TAG, team.comm, &requests[i][1]);
    }
    /* Whose bytes each buffer holds, or -1. */
    int holds[2] = {team.rank, -1}, at = 0;
    for (size_t lap = 0; lap < laps; lap++) {
        Buffer *out = b + at, *in = b + !at;
        int way = own(3), next = (holds[at] + team.size - shift) % team.size;
        if (way == 0) MPI_Startall(2, requests[at]), MPI_Waitall(2, requests[at], (MPI_Status[2]){0});
        if (way == 1)
            MPI_Sendrecv(out->start, out->count, out->type, to, RING_TAG, in->start, in->count, in->type, from,
                         RING_TAG, team.comm, MPI_STATUS_IGNORE);
        if (way == 2)
            MPI_Sendrecv_replace(out->start, out->count, out->type, to, RING_TAG, from, RING_TAG, team.comm,
                                 MPI_STATUS_IGNORE);
        at ^= way != 2, holds[at] = next;
    }
    for (int i = 0; i < 2; i++) {
        MPI_Request_free(&requests[i][0]), MPI_Request_free(&requests[i][1]);
        end_buffer(b + i, noise(name + holds[i]), holds[i] < 0 ? 0 : len);
    }
}

static int cancel(MPI_Request *request) {
    MPI_Status status;
    int flag;
    for (int looks = own(2) * own(200); looks > 0; looks--) MPI_Request_get_status(*request, &flag, &status);
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &flag);
    return flag;
}

/* Both ends race to cancel one message. It must arrive whole, or not at all, as the sender was told. */
void cancels(Team team) {
    doing("cancelling");
    int from = shared(team.size), to = shared(team.size), is_withdrawn, is_waiting;
    size_t len = shared_size(MOST_BYTES);
    const void *bytes = noise(shared(1 << 16));
    if (from == to || (team.rank != from && team.rank != to)) return;
    MPI_Request request;
    Buffer b = new_buffer(len, team.rank == from ? bytes : NULL, false);
    if (team.rank == from) {
        (own(2) ? MPI_Isend : MPI_Issend)(b.start, b.count, b.type, to, CANCEL_TAG, team.comm, &request);
        is_withdrawn = cancel(&request);
        MPI_Ssend(&is_withdrawn, 1, MPI_INT, to, VERDICT_TAG, team.comm);
        MPI_Recv(NULL, 0, MPI_INT, to, VERDICT_TAG, team.comm, MPI_STATUS_IGNORE);
        end_buffer(&b, bytes, len);
        return;
    }
    MPI_Irecv(b.start, b.count, b.type, from, CANCEL_TAG, team.comm, &request);
    int is_cancelled = cancel(&request);
    MPI_Recv(&is_withdrawn, 1, MPI_INT, from, VERDICT_TAG, team.comm, MPI_STATUS_IGNORE);
    MPI_Iprobe(from, CANCEL_TAG, team.comm, &is_waiting, MPI_STATUS_IGNORE);
    CHECK(is_cancelled ? is_waiting == !is_withdrawn : !is_waiting && !is_withdrawn);
    if (is_waiting) MPI_Recv(b.start, b.count, b.type, from, CANCEL_TAG, team.comm, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, from, VERDICT_TAG, team.comm);
    end_buffer(&b, bytes, is_withdrawn ? 0 : len);
}
