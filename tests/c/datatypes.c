/* Datatype constructors, their measures and contents, and packing.
 * ranks: 1
 * setups: first */
#include "check.h"
#include <limits.h>

#define INTS(...) (int[]){__VA_ARGS__}
#define AINTS(...) (MPI_Aint[]){__VA_ARGS__}
#define COUNTS(...) (MPI_Count[]){__VA_ARGS__}

/* A list that ends with END. */
enum { END = INT_MIN };

/* Over an array in which each int holds its index, one item packs to `picks`. Bounds count ints. */
static void selects(MPI_Datatype type, int lb, int extent, const int *picks) {
    int memory[128], packed[64], position = 0, count = 0, size;
    MPI_Aint low, reach;
    for (int i = 0; i < LENGTH(memory); i++) memory[i] = i - 64;
    MPI_Type_commit(&type);
    MPI_Pack(memory + 64, 1, type, packed, sizeof packed, &position, WORLD);
    for (; picks[count] != END; count++) CHECK_EQ(packed[count], picks[count]);
    MPI_Type_size(type, &size);
    MPI_Type_get_extent(type, &low, &reach);
    CHECK(position == 4 * count && size == position && low == 4 * lb && reach == 4 * extent);
}

/* The type's contents are these; it is then freed. */
static void decodes(MPI_Datatype type, int combiner, const int *ints, const int *aints, const int *counts) {
    int found, got_ints[32];
    MPI_Aint got_aints[32];
    MPI_Count got_counts[32], ni, na, nc, nd;
    MPI_Datatype parts[4];
    MPI_Type_get_envelope_c(type, &ni, &na, &nc, &nd, &found);
    MPI_Type_get_contents_c(type, ni, na, nc, nd, got_ints, got_aints, got_counts, parts);
    CHECK(found == combiner && ints[ni] == END && aints[na] == END && counts[nc] == END);
    for (int i = 0; i < ni; i++) CHECK_EQ(got_ints[i], ints[i]);
    for (int i = 0; i < na; i++) CHECK_EQ(got_aints[i], aints[i]);
    for (int i = 0; i < nc; i++) CHECK_EQ(got_counts[i], counts[i]);
    CHECK(nd == (combiner == MPI_COMBINER_STRUCT ? 2 : 1) && parts[0] == MPI_INT);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void constructors(void) {
    const int none[] = {END};
    MPI_Datatype t, c, two[] = {MPI_INT, MPI_UNSIGNED};
/* `t` came from a plain constructor and `c` from its large-count form. */
#define BOTH(lb, extent, ...) (selects(t, lb, extent, INTS(__VA_ARGS__, END)), selects(c, lb, extent, INTS(__VA_ARGS__, END)))
    MPI_Type_contiguous(3, MPI_INT, &t), MPI_Type_contiguous_c(3, MPI_INT, &c);
    BOTH(0, 3, 0, 1, 2);
    decodes(t, MPI_COMBINER_CONTIGUOUS, INTS(3, END), none, none);
    decodes(c, MPI_COMBINER_CONTIGUOUS, none, none, INTS(3, END));

    MPI_Type_vector(3, 2, -4, MPI_INT, &t), MPI_Type_vector_c(3, 2, -4, MPI_INT, &c);
    BOTH(-8, 10, 0, 1, -4, -3, -8, -7);
    decodes(t, MPI_COMBINER_VECTOR, INTS(3, 2, -4, END), none, none);
    decodes(c, MPI_COMBINER_VECTOR, none, none, INTS(3, 2, -4, END));

    MPI_Type_create_hvector(2, 1, 12, MPI_INT, &t), MPI_Type_create_hvector_c(2, 1, 12, MPI_INT, &c);
    BOTH(0, 4, 0, 3);
    decodes(t, MPI_COMBINER_HVECTOR, INTS(2, 1, END), INTS(12, END), none);
    decodes(c, MPI_COMBINER_HVECTOR, none, none, INTS(2, 1, 12, END));

    MPI_Type_indexed(3, INTS(2, 0, 1), INTS(5, 40, 1), MPI_INT, &t);
    MPI_Type_indexed_c(3, COUNTS(2, 0, 1), COUNTS(5, 40, 1), MPI_INT, &c);
    BOTH(1, 6, 5, 6, 1);
    decodes(t, MPI_COMBINER_INDEXED, INTS(3, 2, 0, 1, 5, 40, 1, END), none, none);
    decodes(c, MPI_COMBINER_INDEXED, none, none, INTS(3, 2, 0, 1, 5, 40, 1, END));

    MPI_Type_create_hindexed(2, INTS(1, 2), AINTS(-4, 8), MPI_INT, &t);
    MPI_Type_create_hindexed_c(2, COUNTS(1, 2), COUNTS(-4, 8), MPI_INT, &c);
    BOTH(-1, 5, -1, 2, 3);
    decodes(t, MPI_COMBINER_HINDEXED, INTS(2, 1, 2, END), INTS(-4, 8, END), none);
    decodes(c, MPI_COMBINER_HINDEXED, none, none, INTS(2, 1, 2, -4, 8, END));

    MPI_Type_create_indexed_block(2, 2, INTS(7, 3), MPI_INT, &t);
    MPI_Type_create_indexed_block_c(2, 2, COUNTS(7, 3), MPI_INT, &c);
    BOTH(3, 6, 7, 8, 3, 4);
    decodes(t, MPI_COMBINER_INDEXED_BLOCK, INTS(2, 2, 7, 3, END), none, none);
    decodes(c, MPI_COMBINER_INDEXED_BLOCK, none, none, INTS(2, 2, 7, 3, END));

    MPI_Type_create_hindexed_block(2, 1, AINTS(8, 20), MPI_INT, &t);
    MPI_Type_create_hindexed_block_c(2, 1, COUNTS(8, 20), MPI_INT, &c);
    BOTH(2, 4, 2, 5);
    decodes(t, MPI_COMBINER_HINDEXED_BLOCK, INTS(2, 1, END), INTS(8, 20, END), none);
    decodes(c, MPI_COMBINER_HINDEXED_BLOCK, none, none, INTS(2, 1, 8, 20, END));

    MPI_Type_create_struct(2, INTS(1, 2), AINTS(16, 0), two, &t);
    MPI_Type_create_struct_c(2, COUNTS(1, 2), COUNTS(16, 0), two, &c);
    BOTH(0, 5, 4, 0, 1);
    decodes(t, MPI_COMBINER_STRUCT, INTS(2, 1, 2, END), INTS(16, 0, END), none);
    decodes(c, MPI_COMBINER_STRUCT, none, none, INTS(2, 1, 2, 16, 0, END));

    MPI_Type_create_resized(MPI_INT, -8, 20, &t), MPI_Type_create_resized_c(MPI_INT, -8, 20, &c);
    BOTH(-2, 5, 0);
    decodes(t, MPI_COMBINER_RESIZED, none, INTS(-8, 20, END), none);
    decodes(c, MPI_COMBINER_RESIZED, none, none, INTS(-8, 20, END));

    MPI_Type_create_subarray(2, INTS(4, 5), INTS(2, 2), INTS(1, 3), MPI_ORDER_FORTRAN, MPI_INT, &t);
    MPI_Type_create_subarray_c(2, COUNTS(5, 4), COUNTS(2, 2), COUNTS(3, 1), MPI_ORDER_C, MPI_INT, &c);
    BOTH(0, 20, 13, 14, 17, 18);
    decodes(t, MPI_COMBINER_SUBARRAY, INTS(2, 4, 5, 2, 2, 1, 3, MPI_ORDER_FORTRAN, END), none, none);
    decodes(c, MPI_COMBINER_SUBARRAY, INTS(2, MPI_ORDER_C, END), none, INTS(5, 4, 2, 2, 3, 1, END));

    enum { BLOCK = MPI_DISTRIBUTE_BLOCK, CYCLIC = MPI_DISTRIBUTE_CYCLIC, ANY = MPI_DISTRIBUTE_DFLT_DARG };
    const int kinds[] = {BLOCK, CYCLIC}, blocks[] = {ANY, 2}, grid[] = {2, 2}, order = MPI_ORDER_C;
    MPI_Type_create_darray(4, 3, 2, INTS(3, 7), kinds, blocks, grid, order, MPI_INT, &t);
    MPI_Type_create_darray_c(4, 3, 2, COUNTS(3, 7), kinds, blocks, grid, order, MPI_INT, &c);
    BOTH(0, 21, 16, 17, 20);
    decodes(t, MPI_COMBINER_DARRAY, INTS(4, 3, 2, 3, 7, BLOCK, CYCLIC, ANY, 2, 2, 2, order, END), none, none);
    decodes(c, MPI_COMBINER_DARRAY, INTS(4, 3, 2, BLOCK, CYCLIC, ANY, 2, 2, 2, order, END), none, INTS(3, 7, END));

    MPI_Type_dup(MPI_INT, &t);
    selects(t, 0, 1, INTS(0, END));
    decodes(t, MPI_COMBINER_DUP, none, none, none);
}

static void parts_outlive_their_handles(void) {
    MPI_Datatype inner, outer, longer;
    int count;
    MPI_Type_vector(2, 1, 2, MPI_INT, &inner);
    MPI_Type_contiguous(2, inner, &outer);
    MPI_Type_free(&inner);
    MPI_Type_get_contents(outer, 1, 0, 1, &count, NULL, &inner);
    decodes(inner, MPI_COMBINER_VECTOR, INTS(2, 1, 2, END), INTS(END), INTS(END));
    for (int i = 0; i < scaled(200000); i++, outer = longer) MPI_Type_dup(outer, &longer), MPI_Type_free(&outer);
    selects(outer, 0, 6, INTS(0, 2, 3, 5, END));
    MPI_Type_free(&outer);
}

static void removed_names(void) {
    MPI_Datatype marked, t;
    MPI_Aint lb, ub, extent, first, second;
    MPI_Type_struct(3, INTS(1, 1, 1), AINTS(-4, 0, 8), (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
    MPI_Type_hvector(2, 2, 40, marked, &t);
    selects(t, -1, 16, INTS(0, 3, 10, 13, END));
    MPI_Type_lb(t, &lb), MPI_Type_ub(t, &ub), MPI_Type_extent(t, &extent);
    CHECK(lb == -4 && ub == 60 && extent == 64);
    MPI_Type_get_true_extent(t, &lb, &extent);
    CHECK(lb == 0 && extent == 56);
    MPI_Type_hindexed(1, INTS(2), AINTS(4), marked, &t);
    selects(t, 0, 6, INTS(1, 4, END));
    MPI_Address(&lb, &first), MPI_Get_address(&lb + 1, &second);
    CHECK(MPI_Aint_diff(second, first) == sizeof lb && MPI_Aint_add(first, sizeof lb) == second);
}

static void elements_and_large_sizes(void) {
    MPI_Datatype mixed, huge;
    MPI_Status status = {0};
    MPI_Count large;
    int small;
    MPI_Type_create_struct(2, INTS(2, 1), AINTS(0, 8), (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE_INT}, &mixed);
    MPI_Type_commit(&mixed);
    MPI_Status_set_elements(&status, mixed, 7);
    CHECK(count_of(&status, MPI_BYTE) == 28 && count_of(&status, mixed) == MPI_UNDEFINED);
    MPI_Get_elements(&status, mixed, &small);
    CHECK_EQ(small, 7);
    MPI_Get_elements(&status, MPI_DOUBLE, &small);
    CHECK_EQ(small, MPI_UNDEFINED);

    MPI_Type_vector_c(1LL << 33, 1, 2, mixed, &huge);
    MPI_Type_commit(&huge);
    MPI_Type_size(huge, &small), MPI_Type_size_x(huge, &large);
    CHECK(small == MPI_UNDEFINED && large == 1LL << 37);
    MPI_Pack_size(1, huge, WORLD, &small), MPI_Pack_size_c(2, huge, WORLD, &large);
    CHECK(small == MPI_UNDEFINED && large == 1LL << 38);
    MPI_Status_set_elements_c(&status, huge, 1LL << 35);
    MPI_Get_elements(&status, huge, &small), MPI_Get_elements_c(&status, huge, &large);
    CHECK(small == MPI_UNDEFINED && large == 1LL << 35 && count_of(&status, huge) == 1);
}

static void external32(void) {
    enum { COUNT = 3000 };
    static struct record { char c; long l; long double d; } in[COUNT], out[COUNT];
    static unsigned char packed[21 * COUNT];
    MPI_Datatype type, members[] = {MPI_CHAR, MPI_LONG, MPI_LONG_DOUBLE};
    MPI_Aint size, position = 0;
    MPI_Type_create_struct(3, INTS(1, 1, 1), AINTS(0, 8, 16), members, &type);
    MPI_Type_commit(&type);
    for (int i = 0; i < COUNT; i++) in[i] = (struct record){(char)i, i - 2, 1.5L + i / 3.0L};
    MPI_Pack_external_size("external32", COUNT, type, &size);
    MPI_Pack_external("external32", in, COUNT, type, packed, size, &position);
    CHECK(size == sizeof packed && position == size && !memcmp(packed, "\0\xff\xff\xff\xfe\x3f\xff\x80\0", 9));
    position = 0;
    MPI_Unpack_external("external32", packed, size, &position, out, COUNT, type);
    for (int i = 0; i < COUNT; i++) CHECK(out[i].c == in[i].c && out[i].l == in[i].l && out[i].d == in[i].d);
}

static void predefined(void) {
    MPI_Datatype t, again;
    int size, arguments[2];
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &t), MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    MPI_Type_size(t, &size), MPI_Type_get_contents(t, 2, 0, 0, arguments, NULL, NULL);
    CHECK(t == again && size == 8 && arguments[0] == 7 && arguments[1] == MPI_UNDEFINED);
    CHECK_ERROR(MPI_Type_free(&t), MPI_ERR_TYPE, "predefined");
    MPI_Type_create_f90_complex(6, 37, &t), MPI_Type_size(t, &size);
    CHECK_EQ(size, 8);
    MPI_Type_create_f90_integer(10, &t), MPI_Type_size(t, &size);
    CHECK_EQ(size, 8);
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &t);
    CHECK(t == MPI_COMPLEX16);
    MPI_Type_get_value_index(MPI_LONG, MPI_INT, &t), MPI_Type_get_value_index(MPI_INT, MPI_FLOAT, &again);
    CHECK(t == MPI_LONG_INT && again == MPI_DATATYPE_NULL);
}

static void bad_arguments(void) {
    MPI_Datatype t = MPI_INT, stale, part;
    int data[4] = {1, 2, 3, 4}, packed[2] = {0, 0}, position = 1, n;
    CHECK_ERROR(MPI_Type_free(&t), MPI_ERR_TYPE, "predefined");
    CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &t), MPI_ERR_COUNT, "-1");
    CHECK_ERROR(MPI_Type_vector(1, -2, 1, MPI_INT, &t), MPI_ERR_ARG, "block length -2");
    CHECK_ERROR(MPI_Type_indexed(1, NULL, data, MPI_INT, &t), MPI_ERR_ARG, "array_of_blocklengths");
    CHECK_ERROR(MPI_Type_contiguous_c(1LL << 62, MPI_INT, &t), MPI_ERR_ARG, "63 bits");
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &t), MPI_ERR_TYPE, "null");
    CHECK_ERROR(MPI_Type_create_subarray(1, data, data, data, MPI_ORDER_C, MPI_INT, &t), MPI_ERR_ARG, "do not fit");
    CHECK_ERROR(MPI_Type_create_subarray(1, data, data, packed, -5, MPI_INT, &t), MPI_ERR_ARG, "order -5");
    CHECK_ERROR(MPI_Type_create_f90_integer(39, &t), MPI_ERR_ARG, "39");
    CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &t), MPI_ERR_ARG, "size 3");
    CHECK_ERROR(MPI_Type_get_contents(MPI_INT, 1, 0, 1, &n, NULL, &part), MPI_ERR_TYPE, "no contents");
    CHECK_ERROR(MPI_Pack(data, 2, MPI_INT, packed, 8, &position, WORLD), MPI_ERR_TRUNCATE, "8 bytes from position 1");
    CHECK_ERROR(MPI_Unpack(packed, 8, &position, data, 2, MPI_INT, WORLD), MPI_ERR_TRUNCATE, "has 8");
    CHECK(position == 1 && packed[0] == 0 && data[0] == 1);
    CHECK_ERROR(MPI_Pack_external_size("xdr", 1, MPI_INT, AINTS(0)), MPI_ERR_UNSUPPORTED_DATAREP, "xdr");
    MPI_Type_contiguous_c(1, MPI_INT, &t);
    CHECK_ERROR(MPI_Type_get_envelope(t, &n, &n, &n, &n), MPI_ERR_TYPE, "_c function");
    MPI_Type_vector(1, 1, 1, MPI_INT, &t);
    CHECK_ERROR(MPI_Pack(data, 1, t, packed, 8, &position, WORLD), MPI_ERR_TYPE, "MPI_Type_commit");
    CHECK_ERROR(MPI_Type_get_contents(t, 2, 0, 1, data, NULL, &part), MPI_ERR_ARG, "needs 3");
    stale = t, MPI_Type_free(&t);
    CHECK_ERROR(MPI_Type_size(stale, &n), MPI_ERR_TYPE, "freed");
}

int main(void) {
    start();
    constructors();
    parts_outlive_their_handles();
    removed_names();
    elements_and_large_sizes();
    external32();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    predefined();
    bad_arguments();
    return finish();
}
