/* Messages whose two sides have different layouts of the same elements.
 * ranks: 1 2 */
#include "check.h"
#include <stddef.h>

/* Sends a matrix by rows and receives it by columns. The freed type must serve its pending receive. */
static void transpose(int side) {
    int *out = malloc(4u * side * side), *in = malloc(4u * side * side);
    MPI_Datatype column, narrow;
    MPI_Request request;
    MPI_Type_vector(side, 1, side, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, sizeof(int), &narrow);
    MPI_Type_commit(&narrow);
    for (int i = 0; i < side * side; i++) out[i] = i + rank;
    MPI_Irecv(in, side, narrow, previous, 0, WORLD, &request);
    MPI_Type_free(&column), MPI_Type_free(&narrow);
    MPI_Send(out, side * side, MPI_INT, next, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < side * side; i++) CHECK_EQ(in[i % side * side + i / side], i + previous);
    free(out), free(in);
}

/* Records go out backwards, and all but the last one's final member arrive. Padding is not touched. */
static void records(int count) {
    struct record { char tag; double value; short ids[3]; } *out = filled(count * sizeof *out, rank);
    struct record *in = filled(count * sizeof *in, 9), *sent = filled(count * sizeof *in, previous);
    struct record *expected = filled(count * sizeof *in, 9);
    const MPI_Aint offsets[] = {0, offsetof(struct record, value), offsetof(struct record, ids)};
    const MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Datatype whole, head, backwards, message;
    MPI_Aint last, first;
    MPI_Status status;
    int elements;
    MPI_Type_create_struct(3, (int[]){1, 1, 3}, offsets, members, &whole);
    MPI_Type_create_struct(2, (int[]){1, 1}, offsets, members, &head);
    MPI_Type_vector(count - 1, 1, -1, whole, &backwards);
    MPI_Get_address(out + count - 1, &last), MPI_Get_address(out, &first);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){last, first}, (MPI_Datatype[]){backwards, head}, &message);
    MPI_Type_commit(&whole), MPI_Type_commit(&message);
    MPI_Sendrecv(MPI_BOTTOM, 1, message, next, 0, in, count, whole, previous, 0, WORLD, &status);
    MPI_Get_elements(&status, whole, &elements);
    CHECK(elements == 5 * count - 3 && count_of(&status, whole) == MPI_UNDEFINED);
    for (int i = 0; i < count; i++) {
        const struct record *from = sent + count - 1 - i;
        expected[i].tag = from->tag;
        memcpy(&expected[i].value, &from->value, sizeof from->value);
        if (i < count - 1) memcpy(expected[i].ids, from->ids, sizeof from->ids);
    }
    CHECK(!memcmp(in, expected, count * sizeof *in));
    free(out), free(in), free(sent), free(expected);
}

static void packed_matches_typed(void) {
    struct { double value; int index; } pairs[2] = {{1.5, rank}, {2.5, 7}};
    char packed[24];
    int position = 0, index;
    double value;
    MPI_Sendrecv(pairs, 2, MPI_DOUBLE_INT, next, 0, packed, sizeof packed, MPI_PACKED, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Unpack(packed, sizeof packed, &position, &value, 1, MPI_DOUBLE, WORLD);
    MPI_Unpack(packed, sizeof packed, &position, &index, 1, MPI_INT, WORLD);
    MPI_Unpack(packed, sizeof packed, &position, pairs, 1, MPI_DOUBLE_INT, WORLD);
    CHECK(value == 1.5 && index == previous && pairs[0].value == 2.5 && pairs[0].index == 7 && position == 24);
}

int main(void) {
    start();
    for (int side = 3; side < 40 + scaled(700); side *= 6) transpose(side);
    for (int count = 2; count < 2000 + scaled(70000); count *= 13) records(count);
    packed_matches_typed();
    return finish();
}
