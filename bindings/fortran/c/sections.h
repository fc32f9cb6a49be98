/* The buffers of mpi_f08, which may be array sections with gaps. Each function here gives the address to
 * pass to C, and for a contiguous array that is all it does. */

#define MAX_RANK 15

/* gfortran's own descriptor of an array, since version 8. Only `rank` dimensions are there. */
typedef struct {
    char *base;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    /* The unit of the strides, in bytes. */
    ptrdiff_t span;
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[MAX_RANK];
} Array;

/* Passes a contiguous copy. It is copied back when the call ends or, after `hand_over`, the request. */
void *stage(Scratch *scratch, const Array *array, bool is_written, bool has_request);
int hand_over(Scratch *scratch, const char *call, int *request);

/* A scalar, or a vector without gaps. */
static inline bool is_plain(const Array *array) {
    return array->rank == 0 ||
           (array->rank == 1 && array->dimensions[0].stride == 1 && array->span == (ptrdiff_t)array->element_bytes);
}

static inline void *staged(Scratch *scratch, const Array *array, bool is_written, bool has_request) {
    return is_plain(array) ? buffer_in(array->base) : stage(scratch, array, is_written, has_request);
}

/* Whether this is the compiler's copy of `particles%x` or of an expression, which is gone when the call returns.
 * gfortran counts the elements of those from 0, and of any variable from 1, whatever its own bounds. The
 * exception is an assumed-size array, which has no upper bound. */
static inline bool is_temporary(const Array *array) {
    if (array->rank == 0 || array->dimensions[0].lower != 0 || !array->base) return false;
    for (int d = 0; d < array->rank; d++)
        if (array->dimensions[d].lower != 0 || array->dimensions[d].upper < 0) return false;
    return true;
}

/* Passes a copy of such a temporary for a request to send from, or else sets the scratch's error. */
void *outlive(Scratch *scratch, const Array *array, bool can_copy);

/* Replaces the count and the datatype by ones that skip the gaps. If the datatype's items would lie across
 * gaps, a call that has a request gets a copy, and any other an error. */
void *described(Scratch *scratch, const Array *array, int64_t *count, MPI_Datatype *datatype, bool is_written,
                bool has_request);

/* Replaces the datatype by one whose extent is the section's stride, for a partitioned call. */
void *strided(Scratch *scratch, const Array *array, MPI_Datatype *datatype);

/* Sets the scratch's error if the array has gaps. */
void *contiguous(Scratch *scratch, const Array *array);
