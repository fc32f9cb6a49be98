/* The connection manager, for the iWARP adapter alone. A listener's port is its place in the table of ids. */
#include "fabric.h"

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>

/* As when a listener's backlog is full, one call in so many is refused. */
enum { REFUSE_EVERY = 3 };

struct events { struct rdma_event_channel public; int index; };
struct cm_id { struct rdma_cm_id public; int index; };
struct event { struct rdma_cm_event public; char data[56]; };

static struct id *shared(struct rdma_cm_id *id) { return &fabric->ids[((struct cm_id *)id)->index]; }

/* As librdmacm does, open the device once, and for good. */
static struct ibv_context *context;
static void open_context(void) { context = open_adapter(LENGTH(adapters) - 1); }
static struct ibv_context *device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_context);
    return context;
}

static void tell(struct id *id, struct news news) {
    struct channel *channel = &fabric->channels[id->channel];
    if (channel->count == LENGTH(channel->ring)) fatal("too many events of rdma_cm wait");
    news.id = id - fabric->ids;
    channel->ring[(channel->first + channel->count++) % LENGTH(channel->ring)] = news;
    signal_channel(id->channel);
}

static int announce(struct rdma_cm_id *id, int type) {
    enter();
    tell(shared(id), (struct news){.type = type});
    leave();
    return 0;
}

static struct id *new_id(int channel) {
    struct id *id = &fabric->ids[TAKE(ids)];
    *id = (struct id){.entry = id->entry, .channel = channel};
    return id;
}

static struct rdma_cm_id *wrap(struct id *id, struct rdma_event_channel *channel, void *data) {
    struct cm_id *local = calloc(1, sizeof *local);
    *local = (struct cm_id){{.channel = channel, .context = data}, id - fabric->ids};
    return id->local = local;
}

struct rdma_event_channel *rdma_create_event_channel(void) {
    struct events *channel = calloc(1, sizeof *channel);
    channel->public.fd = open_channel(&channel->index);
    return &channel->public;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel) {
    enter();
    fabric->channels[((struct events *)channel)->index].entry.owner = 0;
    leave();
    close(channel->fd);
    free(channel);
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *data, enum rdma_port_space space) {
    if (space != RDMA_PS_TCP) return errno = EINVAL, -1;
    enter();
    *id = wrap(new_id(((struct events *)channel)->index), channel, data);
    leave();
    return 0;
}

/* Tells the other end, if there is one, that this end is gone. */
static void part(struct id *id, int type) {
    if (!id->peer) return;
    struct id *peer = &fabric->ids[id->peer];
    tell(peer, (struct news){.type = type});
    id->peer = peer->peer = 0;
}

int rdma_destroy_id(struct rdma_cm_id *local) {
    enter();
    struct id *id = shared(local);
    part(id, RDMA_CM_EVENT_DISCONNECTED);
    /* Its events go with it, and so do the calls that it has not answered. */
    struct channel *channel = &fabric->channels[id->channel];
    for (unsigned at = 0; at < channel->count; at++) {
        struct news *news = &channel->ring[(channel->first + at) % LENGTH(channel->ring)];
        if (news->id && news->listener == id - fabric->ids) {
            part(&fabric->ids[news->id], RDMA_CM_EVENT_REJECTED);
            fabric->ids[news->id].entry.owner = 0;
            news->id = 0;
        }
        if (news->id == id - fabric->ids) news->id = 0;
    }
    id->entry.owner = 0;
    leave();
    free(local);
    return 0;
}

int rdma_set_option(struct rdma_cm_id *id, int level, int name, void *value, size_t size) {
    (void)id, (void)level, (void)name, (void)value, (void)size;
    return errno = EINVAL, -1;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *address) {
    (void)address;
    id->verbs = device();
    return 0;
}

int rdma_listen(struct rdma_cm_id *id, int backlog) {
    (void)backlog;
    shared(id)->is_listening = true;
    return 0;
}

__be16 rdma_get_src_port(struct rdma_cm_id *id) { return htons(((struct cm_id *)id)->index); }

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *from, struct sockaddr *to, int milliseconds) {
    (void)from, (void)milliseconds;
    id->verbs = device();
    shared(id)->destination = ntohs(((struct sockaddr_in *)to)->sin_port) % LENGTH(fabric->ids);
    return announce(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

int rdma_resolve_route(struct rdma_cm_id *id, int milliseconds) {
    (void)milliseconds;
    return announce(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr) {
    if (id->qp || pd->context != id->verbs) return errno = EINVAL, -1;
    if (!(id->qp = ibv_create_qp(pd, attr))) return -1;
    shared(id)->qp = ((struct qp *)id->qp)->index;
    fabric->qps[shared(id)->qp].attr.qp_state = IBV_QPS_INIT;
    return 0;
}

int rdma_connect(struct rdma_cm_id *local, struct rdma_conn_param *terms) {
    struct news news = {RDMA_CM_EVENT_CONNECT_REQUEST, 0, shared(local)->destination, terms->private_data_len, {0}};
    if (!local->qp || news.length > LENGTH(news.data)) return errno = EINVAL, -1;
    memcpy(news.data, terms->private_data, news.length);
    enter();
    struct id *id = shared(local), *listener = &fabric->ids[news.listener];
    if (!listener->entry.owner || !listener->is_listening || ++fabric->calls % REFUSE_EVERY == 0) {
        tell(id, (struct news){.type = RDMA_CM_EVENT_REJECTED});
    } else {
        struct id *called = new_id(listener->channel);
        called->entry.owner = listener->entry.owner;
        called->peer = id - fabric->ids, id->peer = called - fabric->ids;
        tell(called, news);
    }
    leave();
    return 0;
}

static void establish(struct id *id, struct id *peer) {
    struct ibv_qp_attr *attr = &fabric->qps[id->qp].attr;
    attr->qp_state = IBV_QPS_RTS, attr->dest_qp_num = number_of(&fabric->qps[peer->qp]);
    attr->qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    tell(id, (struct news){.type = RDMA_CM_EVENT_ESTABLISHED});
}

int rdma_accept(struct rdma_cm_id *local, struct rdma_conn_param *terms) {
    if (!local->qp || terms->initiator_depth > adapters[adapter_of(local->verbs)].max_reads) return errno = EINVAL, -1;
    enter();
    struct id *id = shared(local), *caller = &fabric->ids[id->peer];
    bool is_there = id->peer;
    if (is_there) {
        fabric->qps[id->qp].must_listen = true;
        establish(id, caller), establish(caller, id);
    }
    leave();
    return is_there ? 0 : (errno = ECONNRESET, -1);
}

int rdma_reject(struct rdma_cm_id *id, const void *data, uint8_t length) {
    (void)data, (void)length;
    enter();
    part(shared(id), RDMA_CM_EVENT_REJECTED);
    leave();
    return 0;
}

int rdma_get_cm_event(struct rdma_event_channel *local, struct rdma_cm_event **found) {
    struct ibv_context *verbs = device();
    counts.system_calls++;
    for (*found = NULL; !*found;) {
        if (read(local->fd, &(char){0}, 1) != 1) return -1;
        enter();
        struct channel *channel = &fabric->channels[((struct events *)local)->index];
        struct news news = channel->ring[channel->first];
        channel->first = (channel->first + 1) % LENGTH(channel->ring), channel->count--;
        if (news.id) {
            struct event *event = calloc(1, sizeof *event);
            struct rdma_cm_id *listener = news.listener ? fabric->ids[news.listener].local : NULL;
            if (listener) wrap(&fabric->ids[news.id], local, listener->context)->verbs = verbs;
            event->public = (struct rdma_cm_event){.id = fabric->ids[news.id].local, .listen_id = listener, .event = news.type};
            event->public.param.conn.private_data = memcpy(event->data, news.data, news.length);
            event->public.param.conn.private_data_len = news.length;
            *found = &event->public;
        }
        leave();
    }
    return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event) { return free(event), 0; }

const char *rdma_event_str(enum rdma_cm_event_type type) {
    return type == RDMA_CM_EVENT_DISCONNECTED ? "RDMA_CM_EVENT_DISCONNECTED" : "another event";
}
