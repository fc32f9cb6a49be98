/* Random choices, and buffers of every layout and origin. */
#include "soak.h"

#include <sys/mman.h>

enum { NAMES = 1 << 16, GUARD = 0xee, MARGIN = 64, KEPT = 3, KEPT_BYTES = 2 * MOST_BYTES + 4096 };
/* A source from KEPT_FIRST on is one of the buffers that are used again and again. */
enum { MALLOC, MAPPED, ALLOC_MEM, KEPT_FIRST };

static uint64_t shared_state, own_state, words[NAMES + MOST_BYTES / 8];
static unsigned char kept[KEPT][KEPT_BYTES], image[KEPT_BYTES];
static bool is_taken[KEPT];
static size_t divisor;

/* SplitMix64. */
static uint64_t draw(uint64_t *state) {
    uint64_t x = *state += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

void prepare_data(int scale) {
    uint64_t state = 0;
    for (size_t at = 0; at < sizeof words / 8; at++) words[at] = draw(&state);
    divisor = scale;
    /* Their pages must not count as growth later. */
    memset(kept, GUARD, sizeof kept);
    memset(image, GUARD, sizeof image);
}

void seed_step(uint64_t seed, long step, int rank) {
    shared_state = draw(&seed) + step;
    shared_state = draw(&shared_state);
    own_state = draw(&shared_state) + rank;
}

size_t shared(size_t limit) { return draw(&shared_state) % limit; }
size_t own(size_t limit) { return draw(&own_state) % limit; }
const void *noise(size_t name) { return words + name * 40503 % NAMES; }

size_t shared_size(size_t most) {
    size_t power = (size_t)1 << shared(shared(12) ? 18 : 24), size = shared(power);
    if (shared(2)) size = power + shared(3) - 1;
    /* A header makes some limits a little less than a power of two. */
    if (power > 128 && !shared(4)) size = power - shared(129);
    most = most / divisor + 1;
    return size < most ? size : size % most;
}

/* Puts packed bytes where the buffer's type has them, in memory of the same shape. */
static void lay_out(const Buffer *b, unsigned char *memory, const unsigned char *bytes, size_t len) {
    memset(memory, GUARD, b->span);
    memory += (unsigned char *)b->start - b->memory;
    for (size_t at = 0, index = 0, whole = b->len / b->block; at < len; at += b->block, index++) {
        size_t place = b->is_reversed && index < whole ? whole - 1 - index : index;
        memcpy(memory + place * (b->block + b->gap), bytes + at, len - at < b->block ? len - at : b->block);
    }
}

/* Whole blocks, described in one of four ways, and then what is left over. */
static void describe(Buffer *b) {
    int block = b->block, stride = block + b->gap, whole = b->len / block, way = own(whole > 5000 ? 3 : 4);
    MPI_Datatype parts[2] = {MPI_DATATYPE_NULL, MPI_BYTE}, item;
    int lengths[2] = {1, b->len % block};
    MPI_Aint places[2] = {0, (MPI_Aint)whole * stride};
    if (way == 0) {
        b->is_reversed = own(2);
        MPI_Type_vector(whole, block, b->is_reversed ? -stride : stride, MPI_BYTE, parts);
        if (b->is_reversed) places[0] = places[1] - stride;
    } else if (way == 1) {
        MPI_Type_contiguous(block, MPI_BYTE, &item);
        MPI_Type_create_resized(item, 0, stride, parts);
        MPI_Type_free(&item);
        lengths[0] = whole;
    } else if (way == 2) {
        int sizes[] = {whole, stride}, part[] = {whole, block}, starts[] = {0, 0};
        MPI_Type_create_subarray(2, sizes, part, starts, MPI_ORDER_C, MPI_BYTE, parts);
    } else {
        int starts[whole];
        b->is_reversed = true;
        for (int i = 0; i < whole; i++) starts[i] = (whole - 1 - i) * stride;
        MPI_Type_create_indexed_block(whole, block, starts, MPI_BYTE, parts);
    }
    MPI_Type_create_struct(2, lengths, places, parts, &b->type);
    MPI_Type_commit(&b->type);
    MPI_Type_free(parts);
    b->count = 1;
}

Buffer new_buffer(size_t len, const void *bytes, bool plain) {
    Buffer b = {.len = len, .count = len, .type = MPI_BYTE, .block = len + 1, .source = own(KEPT_FIRST + KEPT)};
    if (!plain && len > 0 && !own(3)) {
        size_t block = (own(2) ? 1 + own(5000) : 1u << own(8)) + len / 50000;
        b.block = block < len ? block : len;
        b.gap = own(b.block < 64 ? b.block + 1 : 64);
        describe(&b);
    }
    size_t lead = MARGIN + (plain ? 8 * own(8) : own(64));
    b.span = lead + len + len / b.block * b.gap + MARGIN;
    if (b.source >= KEPT_FIRST && is_taken[b.source - KEPT_FIRST]) b.source = MALLOC;
    if (b.source == MALLOC) b.memory = malloc(b.span);
    if (b.source == MAPPED) b.memory = mmap(NULL, b.span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (b.source == ALLOC_MEM) MPI_Alloc_mem(b.span, MPI_INFO_NULL, &b.memory);
    if (b.source >= KEPT_FIRST) b.memory = kept[b.source - KEPT_FIRST], is_taken[b.source - KEPT_FIRST] = true;
    CHECK(b.memory && b.memory != MAP_FAILED && b.span <= KEPT_BYTES);
    b.start = b.memory + lead;
    lay_out(&b, b.memory, bytes, bytes ? len : 0);
    return b;
}

void compare(const void *have, const void *want, size_t len) {
    const unsigned char *left = have, *right = want;
    size_t at = 0;
    if (memcmp(have, want, len) == 0) return;
    while (at + 1 < len && left[at] == right[at]) at++;
    fail("wrong byte: number %zu of %zu is %#x, not %#x", at, len, left[at], right[at]);
}

void end_buffer(Buffer *b, const void *bytes, size_t len) {
    if (len > 0 && is_faulty("byte")) *(unsigned char *)b->start ^= 1;
    lay_out(b, image, bytes, len);
    compare(b->memory, image, b->span);
    /* Whoever still reads the buffer now gets wrong bytes. */
    memset(b->memory, ~GUARD, b->span);
    if (b->type != MPI_BYTE) MPI_Type_free(&b->type);
    if (b->source == MALLOC) free(b->memory);
    if (b->source == MAPPED) munmap(b->memory, b->span);
    if (b->source == ALLOC_MEM) MPI_Free_mem(b->memory);
    if (b->source >= KEPT_FIRST) is_taken[b->source - KEPT_FIRST] = false;
}
