/* Array sections with gaps: as derived datatypes where one can say it, and otherwise as copies. */
#include "support.h"
#include <string.h>

/* An array as contiguous runs of bytes. With no dimensions it is one run, and so has no gaps. */
typedef struct {
    char *base;
    ptrdiff_t run;
    int rank;
    struct {
        ptrdiff_t extent, step;
    } dimensions[MAX_RANK];
} Section;

/* A contiguous copy of a section. */
typedef struct Copy {
    struct Copy *next;
    Section section;
    size_t bytes;
    bool is_written;
    char *packed;
    /* What a request's copy held at its start. Only what differs from this goes back, because the program
     * may use the elements that the operation does not touch. */
    char *original;
} Copy;

/* A datatype to free when the call is over. */
typedef struct Description {
    struct Description *next;
    MPI_Datatype datatype;
} Description;

/* Fills in `section`, and says whether it has gaps. An empty, unallocated or assumed-size array has none. */
static bool has_gaps(Section *section, const Array *array) {
    section->base = array->base, section->run = array->element_bytes, section->rank = 0;
    if (!array->base || !section->run) return false;
    ptrdiff_t span = array->span > section->run ? array->span : section->run;
    for (int d = 0; d < array->rank; d++) {
        ptrdiff_t extent = array->dimensions[d].upper - array->dimensions[d].lower + 1;
        ptrdiff_t step = array->dimensions[d].stride * span;
        int last = section->rank - 1;
        if (extent <= 0) return false;
        if (extent == 1) continue;
        if (last < 0 && step == section->run) {
            section->run *= extent;
        } else if (last >= 0 && step == section->dimensions[last].step * section->dimensions[last].extent) {
            section->dimensions[last].extent *= extent;
        } else {
            section->dimensions[last + 1].extent = extent, section->dimensions[last + 1].step = step;
            section->rank++;
        }
    }
    return section->rank > 0;
}

static ptrdiff_t runs_in(const Section *section) {
    ptrdiff_t runs = 1;
    for (int d = 0; d < section->rank; d++) runs *= section->dimensions[d].extent;
    return runs;
}

static inline void move(char *to, const char *from, size_t bytes) {
    /* A constant size makes the usual elements one instruction each. */
    if (bytes == 4) memcpy(to, from, 4);
    else if (bytes == 8) memcpy(to, from, 8);
    else memcpy(to, from, bytes);
}

/* Copies the part of a section at `base` that has the dimensions up to `d`. Gives the offset after it. */
static size_t transfer(const Copy *copy, bool packs, int d, char *base, size_t offset) {
    size_t run = copy->section.run;
    for (ptrdiff_t i = 0; i < copy->section.dimensions[d].extent; i++, base += copy->section.dimensions[d].step) {
        if (d > 0) {
            offset = transfer(copy, packs, d - 1, base, offset);
            continue;
        }
        char *packed = copy->packed + offset;
        if (packs) {
            move(packed, base, run);
        } else if (!copy->original) {
            move(base, packed, run);
        } else {
            for (size_t byte = 0; byte < run; byte++)
                if (packed[byte] != copy->original[offset + byte]) base[byte] = packed[byte];
        }
        offset += run;
    }
    return offset;
}

static void pack(const Copy *copy) {
    transfer(copy, true, copy->section.rank - 1, copy->section.base, 0);
    if (copy->original) memcpy(copy->original, copy->packed, copy->bytes);
}

/* Takes a list of copies through one stage of their call or request. */
static void step(void *copies, int stage) {
    for (Copy *copy = copies, *next; copy; copy = next) {
        next = copy->next;
        if (stage == STAGE_START) pack(copy);
        if (stage == STAGE_FINISH && copy->is_written)
            transfer(copy, false, copy->section.rank - 1, copy->section.base, 0);
        if (stage == STAGE_RELEASE) free(copy->packed), free(copy->original), free(copy);
    }
}

static void *copy_of(Scratch *scratch, Section section, bool is_written, bool has_request) {
    size_t bytes = section.run * runs_in(&section);
    Copy *copy = allocate(sizeof *copy);
    *copy = (Copy){scratch->copies, section, bytes, is_written, allocate(bytes), NULL};
    if (is_written && has_request) copy->original = allocate(bytes);
    pack(copy);
    scratch->copies = copy;
    return copy->packed;
}

void *stage(Scratch *scratch, const Array *array, bool is_written, bool has_request) {
    Section section;
    return has_gaps(&section, array) ? copy_of(scratch, section, is_written, has_request) : buffer_in(array->base);
}

int hand_over(Scratch *scratch, const char *call, int *request) {
    Copy *copies = scratch->copies;
    scratch->copies = NULL;
    return tramline_fortran_stage(call, request, step, copies);
}

void release_sections(Scratch *scratch) {
    step(scratch->copies, STAGE_FINISH);
    step(scratch->copies, STAGE_RELEASE);
    for (Description *made = scratch->descriptions; made; made = made->next) PMPI_Type_free(&made->datatype);
}

static MPI_Datatype until_the_end(Scratch *scratch, MPI_Datatype datatype) {
    Description *made = take(scratch, sizeof *made);
    *made = (Description){scratch->descriptions, datatype};
    scratch->descriptions = made;
    return datatype;
}

static void *fail(Scratch *scratch, int error, const char *message) {
    scratch->error = error, scratch->message = message;
    return NULL;
}

void *outlive(Scratch *scratch, const Array *array, bool can_copy) {
    if (!can_copy)
        return fail(scratch, MPI_ERR_BUFFER,
                    "the compiler has passed a temporary copy of an expression or of a section such as a%x, which is "
                    "gone when the call returns; pass a(1)%x and a datatype with that stride, or a plain array");
    Section section;
    if (!has_gaps(&section, array)) section.rank = 1, section.dimensions[0].extent = 1, section.dimensions[0].step = 0;
    return copy_of(scratch, section, false, true);
}

/* How many items fill one run, or 0 if some would reach beyond it. */
static MPI_Count items_in_run(const Section *section, MPI_Datatype datatype) {
    MPI_Count lower, extent, true_lower, true_extent;
    if (PMPI_Type_get_extent_x(datatype, &lower, &extent) ||
        PMPI_Type_get_true_extent_x(datatype, &true_lower, &true_extent))
        return 0;
    bool fits = extent > 0 && section->run % extent == 0 && true_lower >= 0 && true_lower + true_extent <= extent;
    return fits ? section->run / extent : 0;
}

void *described(Scratch *scratch, const Array *array, int64_t *count, MPI_Datatype *datatype, bool is_written,
                bool has_request) {
    Section section;
    if (!has_gaps(&section, array) || *count <= 0) return buffer_in(array->base);
    MPI_Count per_run = items_in_run(&section, *datatype), rest = *count;
    if (!per_run && has_request) return stage(scratch, array, is_written, true);
    if (!per_run)
        return fail(scratch, MPI_ERR_BUFFER,
                    "the datatype's items would lie across the gaps of the array section; pass a contiguous "
                    "array, or the datatype of one element");
    if (rest <= per_run) return section.base;
    if (rest > per_run * runs_in(&section))
        return fail(scratch, MPI_ERR_COUNT, "the count is more than the array section holds");

    /* slices[d] is all of the dimensions below d, and holds items[d] items. */
    MPI_Datatype slices[MAX_RANK], made = UNSET;
    MPI_Count items[MAX_RANK] = {per_run};
    PMPI_Type_contiguous_c(per_run, *datatype, &made);
    slices[0] = until_the_end(scratch, made);
    for (int d = 1; d < section.rank; d++) {
        ptrdiff_t extent = section.dimensions[d - 1].extent;
        PMPI_Type_create_hvector_c(extent, 1, section.dimensions[d - 1].step, slices[d - 1], &made);
        slices[d] = until_the_end(scratch, made), items[d] = items[d - 1] * extent;
    }
    /* The first `count` items are some whole slices of each size, largest first, and then part of a run. */
    MPI_Datatype parts[MAX_RANK + 1];
    MPI_Count lengths[MAX_RANK + 1], places[MAX_RANK + 1], place = 0, used = 0;
    for (int d = section.rank - 1; d >= 0; rest %= items[d--]) {
        if (rest < items[d]) continue;
        PMPI_Type_create_hvector_c(rest / items[d], 1, section.dimensions[d].step, slices[d], &made);
        parts[used] = until_the_end(scratch, made), lengths[used] = 1, places[used++] = place;
        place += rest / items[d] * section.dimensions[d].step;
    }
    if (rest) parts[used] = *datatype, lengths[used] = rest, places[used++] = place;
    if (used > 1) {
        PMPI_Type_create_struct_c(used, lengths, places, parts, &made);
        until_the_end(scratch, made);
    }
    PMPI_Type_commit(&made);
    *count = 1, *datatype = made;
    return section.base;
}

void *strided(Scratch *scratch, const Array *array, MPI_Datatype *datatype) {
    Section section;
    if (!has_gaps(&section, array)) return buffer_in(array->base);
    if (section.rank > 1 || items_in_run(&section, *datatype) != 1)
        return fail(scratch, MPI_ERR_BUFFER,
                    "a partitioned buffer with gaps must have one stride, and one item in each element");
    PMPI_Type_create_resized(*datatype, 0, section.dimensions[0].step, datatype);
    PMPI_Type_commit(datatype);
    until_the_end(scratch, *datatype);
    return section.base;
}

void *contiguous(Scratch *scratch, const Array *array) {
    Section section;
    if (has_gaps(&section, array)) return fail(scratch, MPI_ERR_BUFFER, "the array must be contiguous");
    return array->base;
}
