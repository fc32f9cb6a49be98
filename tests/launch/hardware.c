/* Prints, for each level of hardware that MPI_Get_hw_resource_info names, the size of this rank's part of
 * MPI_COMM_WORLD, or 0 if it has none. Then the same for the split that is not guided. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int part_size(int type, MPI_Info info) {
    MPI_Comm part;
    int size = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &part);
    if (part != MPI_COMM_NULL) MPI_Comm_size(part, &size), MPI_Comm_free(&part);
    return size;
}

int main(int argc, char **argv) {
    MPI_Info levels, guide;
    char key[MPI_MAX_INFO_KEY + 1], value[64];
    int count, found, length;
    MPI_Init(&argc, &argv);
    MPI_Get_hw_resource_info(&levels);
    MPI_Info_get_nkeys(levels, &count);
    MPI_Info_create(&guide);
    for (int i = 0; i < count; i++) {
        MPI_Info_get_nthkey(levels, i, key);
        length = sizeof value;
        MPI_Info_get_string(levels, key, &length, value, &found);
        MPI_Info_set(guide, "mpi_hw_resource_type", key);
        int size = part_size(MPI_COMM_TYPE_HW_GUIDED, guide);
        if (strcmp(value, size ? "true" : "false")) return 1;
        printf("%s=%d ", key + strlen("hwloc://"), size);
    }
    MPI_Info_set(guide, "mpi_hw_resource_type", "none");
    int size = part_size(MPI_COMM_TYPE_HW_UNGUIDED, guide);
    length = sizeof value;
    MPI_Info_get_string(guide, "mpi_hw_resource_type", &length, value, &found);
    printf("unguided=%s:%d\n", value, size);
    return MPI_Finalize();
}
