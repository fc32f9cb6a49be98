/* Atomics that are atomic with the processor's. No system call can do that to another process's memory, so a thread
 * in that process does it. */
#include "fabric.h"

#include <signal.h>
#include <time.h>

static void *serve(void *asked) {
    for (;;) {
        if (sem_wait(asked)) continue;
        const struct ibv_send_wr *wr = &fabric->atomic.wr;
        uint64_t *word = (uint64_t *)wr->wr.atomic.remote_addr, operand = wr->wr.atomic.compare_add;
        if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) fabric->atomic.old = __sync_fetch_and_add(word, operand);
        else fabric->atomic.old = __sync_val_compare_and_swap(word, operand, wr->wr.atomic.swap);
        sem_post(&fabric->atomic.done);
    }
    return NULL;
}

void start_atomics(struct cq *cq) {
    sem_t *asked = &fabric->cqs[cq->index].atomic_asked;
    sigset_t all, before;
    sem_init(asked, 1, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&cq->atomics, NULL, serve, asked)) fatal("cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void stop_atomics(struct cq *cq) {
    pthread_cancel(cq->atomics);
    pthread_join(cq->atomics, NULL);
}

/* Fails if the process has ended. The caller holds the fabric's lock. */
bool ask_for_atomic(const struct pair *to, const struct ibv_send_wr *wr, uint64_t *old) {
    fabric->atomic.wr = *wr;
    sem_post(&fabric->cqs[to->recv_cq].atomic_asked);
    while (sem_timedwait(&fabric->atomic.done, &(struct timespec){.tv_sec = time(NULL) + 1}))
        if (kill(to->entry.owner, 0)) return false;
    *old = fabric->atomic.old;
    return true;
}
