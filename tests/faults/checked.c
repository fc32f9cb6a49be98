/* Usage: checked defined|unfilled|small|large|strided|gathered|sent|roomy
 * For Valgrind: `defined` branches on every byte that it receives into fresh memory, by each way that data comes, after
 * sending bytes that it never wrote; `unfilled` branches on a byte beyond its message.
 * For AddressSanitizer: rank 0's buffer is one item too short, except that with `roomy` only its count is too large. */
#include "../c/check.h"

static void inspect(const char *bytes, int len) {
    for (int at = 0; at < len; at++) CHECK_EQ(bytes[at], 7);
}

static void defined(int len) {
    char *junk = malloc(len), *ones = memset(malloc(len), 7, len), *fresh;
    for (int round = 0; round < (len > 1 << 16 ? 3 : 12); round++) {
        for (int from = 0; from < 2; from++) {
            /* Only rank 0's bytes are junk, and they pass through memory that rank 1 reuses. */
            char *sent = rank ? ones : junk;
            fresh = malloc(len);
            if (rank == from) MPI_Send(sent, len, MPI_CHAR, !from, 0, WORLD);
            else MPI_Recv(fresh, len, MPI_CHAR, from, 0, WORLD, MPI_STATUS_IGNORE);
            if (rank < from) inspect(fresh, len);
            free(fresh), fresh = malloc(len);
            MPI_Bcast(rank == from ? sent : fresh, len, MPI_CHAR, from, WORLD);
            if (rank < from) inspect(fresh, len);
            free(fresh);
        }
        fresh = malloc(len);
        MPI_Allreduce(ones, fresh, len, MPI_SIGNED_CHAR, MPI_MAX, WORLD);
        inspect(fresh, len), free(fresh);
    }
    MPI_Win win;
    char *exposed = malloc(len);
    fresh = malloc(len);
    MPI_Win_create(exposed, len, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(ones, len, MPI_CHAR, !rank, 0, len, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    inspect(exposed, len);
    MPI_Get(fresh, len, MPI_CHAR, !rank, 0, len, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    inspect(fresh, len);
    MPI_Win_free(&win);
    free(exposed), free(fresh), free(junk), free(ones);
}

static void overrun(const char *way) {
    int count = strcmp(way, "large") ? 4 : 1 << 18, is_strided = !strcmp(way, "strided");
    int *buffer = calloc(count * (1 + is_strided) - (rank ? 0 : 1 + is_strided), sizeof(int));
    MPI_Datatype type = MPI_INT;
    if (is_strided) MPI_Type_create_resized(MPI_INT, 0, 8, &type), MPI_Type_commit(&type);
    int from = strcmp(way, "sent") != 0, own[2] = {0};
    if (!strcmp(way, "gathered")) MPI_Gather(own, 2, MPI_INT, buffer, 2, MPI_INT, 0, WORLD);
    else if (rank == from) MPI_Send(buffer, count - !strcmp(way, "roomy"), type, !from, 0, WORLD);
    else MPI_Recv(buffer, count, type, from, 0, WORLD, MPI_STATUS_IGNORE);
    free(buffer);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    start();
    if (!strcmp(argv[1], "defined")) {
        defined(8), defined(12000), defined(600000);
    } else if (!strcmp(argv[1], "unfilled")) {
        char *bytes = rank ? calloc(1, 100000) : malloc(100001);
        if (rank) MPI_Send(bytes, 100000, MPI_CHAR, 0, 0, WORLD);
        else MPI_Recv(bytes, 100001, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE);
        if (!rank && bytes[100000] == 1) puts("one");
        free(bytes);
    } else {
        overrun(argv[1]);
    }
    return MPI_Finalize();
}
