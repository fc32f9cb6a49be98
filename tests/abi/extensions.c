/* The datatypes that MPICH's header has beyond the standard's, on two ranks. */
#include "../c/check.h"

/* Each array is 1.5, -2, 3 and -4 in the type's format. */
static void adds(MPI_Datatype type, const char *name, const uint16_t numbers[4]) {
    char found[MPI_MAX_OBJECT_NAME];
    uint16_t sums[2];
    int size;
    MPI_Type_get_name(type, found, &(int){0});
    MPI_Type_size(type, &size);
    CHECK(strcmp(found, name) == 0 && size == 2);
    MPI_Allreduce(numbers, sums, 2, type, MPI_SUM, WORLD);
    CHECK(sums[0] == numbers[2] && sums[1] == numbers[3]);
}

int main(void) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    start();
    MPI_Get_library_version(library, &(int){0});
    CHECK(strstr(library, "Tramline") && ranks == 2);
    adds(MPIX_C_FLOAT16, "MPIX_C_FLOAT16", (uint16_t[]){0x3e00, 0xc000, 0x4200, 0xc400});
    adds(MPIX_BFLOAT16, "MPIX_BFLOAT16", (uint16_t[]){0x3fc0, 0xc000, 0x4040, 0xc080});
    return finish();
}
