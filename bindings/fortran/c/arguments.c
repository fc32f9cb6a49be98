/* Converts arrays and strings, in memory that lasts for one call. */
#include "support.h"
#include <stdio.h>
#include <string.h>

/* Heap memory for what does not fit in a scratch. */
typedef struct Block {
    struct Block *next;
    _Alignas(16) char bytes[];
} Block;

void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (memory) return memory;
    fprintf(stderr, "tramline: there is no memory for %zu bytes of a Fortran call's arguments\n", bytes);
    abort();
}

void *take(Scratch *scratch, size_t bytes) {
    if (bytes <= sizeof scratch->bytes - scratch->used) {
        void *memory = scratch->bytes + scratch->used;
        scratch->used += (bytes + 15) / 16 * 16;
        return memory;
    }
    Block *block = allocate(sizeof *block + bytes);
    block->next = scratch->blocks, scratch->blocks = block;
    return block->bytes;
}

void release_blocks(Scratch *scratch) {
    for (Block *block = scratch->blocks, *next; block; block = next) next = block->next, free(block);
}

/* A negative count is for the C function to refuse. */
static void *take_array(Scratch *scratch, int64_t count, size_t item_bytes) {
    return take(scratch, count > 0 ? count * item_bytes : 0);
}

/* With no handles to convert, the array is an output. */
#define DEFINE_ARRAYS(Noun, Handle) \
    Handle *Noun##_array_in(Scratch *scratch, const int *handles, int64_t count) { \
        Handle *converted = take_array(scratch, count, sizeof *converted); \
        for (int64_t i = 0; i < count; i++) converted[i] = handles ? TO_C(Noun, handles[i]) : UNSET; \
        return converted; \
    } \
    void Noun##_array_out(int *handles, const Handle *converted, int64_t count) { \
        for (int64_t i = 0; i < count; i++) \
            if (converted[i] != UNSET) handles[i] = TO_FORTRAN(Noun, converted[i]); \
    }
DEFINE_ARRAYS(Request, MPI_Request)
DEFINE_ARRAYS(Type, MPI_Datatype)
DEFINE_ARRAYS(Info, MPI_Info)

MPI_Aint *widened(Scratch *scratch, const int *integers, int count) {
    MPI_Aint *converted = take_array(scratch, count, sizeof *converted);
    for (int i = 0; i < count; i++) converted[i] = integers[i];
    return converted;
}

void count_from_one(int *indices, int count) {
    for (int i = 0; i < count; i++) indices[i]++;
}

bool is_root(int root, MPI_Comm comm) {
    int rank;
    return !PMPI_Comm_rank(comm, &rank) && rank == root;
}

int peers(MPI_Comm comm) {
    int is_inter, size = 0;
    if (!PMPI_Comm_test_inter(comm, &is_inter)) (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size);
    return size;
}

int neighbours(MPI_Comm comm, bool outgoing) {
    int topology = MPI_UNDEFINED, in = 0, out = 0, other = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART && !PMPI_Cartdim_get(comm, &other)) return 2 * other;
    if (topology == MPI_GRAPH && !PMPI_Comm_rank(comm, &other) && !PMPI_Graph_neighbors_count(comm, other, &in))
        return in;
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &in, &out, &other);
    return outgoing ? out : in;
}

char *string_in(Scratch *scratch, const char *text, size_t length, bool trim) {
    while (length && text[length - 1] == ' ') length--;
    while (trim && length && *text == ' ') text++, length--;
    char *converted = memcpy(take(scratch, length + 1), text, length);
    converted[length] = 0;
    return converted;
}

void string_out(char *text, size_t length, const char *converted) {
    size_t used = strnlen(converted, length);
    memcpy(text, converted, used);
    memset(text + used, ' ', length - used);
}

/* A list that ends with a null pointer, of strings that lie `step` bytes apart. */
static char **list_in(Scratch *scratch, const char *texts, size_t length, bool trim, int count, size_t step) {
    char **converted = take_array(scratch, count + 1, sizeof *converted);
    for (int i = 0; i < count; i++) converted[i] = string_in(scratch, texts + i * step, length, trim);
    if (count >= 0) converted[count] = NULL;
    return converted;
}

/* How many strings come before the blank one that ends a list. */
static int list_length(const char *texts, size_t length, size_t step) {
    for (int count = 0;; count++, texts += step) {
        size_t blanks = 0;
        while (blanks < length && texts[blanks] == ' ') blanks++;
        if (blanks == length) return count;
    }
}

char **strings_in(Scratch *scratch, const char *texts, size_t length, bool trim, int count) {
    return list_in(scratch, texts, length, trim, count, length);
}

char **argv_in(Scratch *scratch, const char *texts, size_t length, bool trim) {
    if (is(texts, ARGV_NULL)) return NULL;
    return list_in(scratch, texts, length, trim, list_length(texts, length, length), length);
}

/* Each command's arguments are one row of a Fortran matrix. */
char ***argvs_in(Scratch *scratch, const char *texts, size_t length, bool trim, int count) {
    if (is(texts, ARGVS_NULL)) return NULL;
    char ***converted = take_array(scratch, count, sizeof *converted);
    for (int i = 0; i < count; i++, texts += length) {
        size_t step = count * length;
        converted[i] = list_in(scratch, texts, length, trim, list_length(texts, length, step), step);
    }
    return converted;
}
