/* Prints the sizes and offsets that the standard ABI fixes, as the header named by HEADER has them. */
#include HEADER
#include <stddef.h>
#include <stdio.h>

#define TYPE(type) printf("%s %zu %zu\n", #type, sizeof(type), _Alignof(type))
#define FIELD(field) printf("%s %zu\n", #field, offsetof(MPI_Status, field))

int main(void) {
    TYPE(MPI_Aint), TYPE(MPI_Count), TYPE(MPI_Offset), TYPE(MPI_Status);
    FIELD(MPI_SOURCE), FIELD(MPI_TAG), FIELD(MPI_ERROR);
    TYPE(MPI_Comm), TYPE(MPI_Datatype), TYPE(MPI_Errhandler), TYPE(MPI_File), TYPE(MPI_Group), TYPE(MPI_Info);
    TYPE(MPI_Message), TYPE(MPI_Op), TYPE(MPI_Request), TYPE(MPI_Session), TYPE(MPI_Win);
    TYPE(MPI_T_enum), TYPE(MPI_T_cvar_handle), TYPE(MPI_T_pvar_handle), TYPE(MPI_T_pvar_session);
    TYPE(MPI_T_event_registration), TYPE(MPI_T_event_instance), TYPE(MPI_T_cb_safety), TYPE(MPI_T_source_order);
    return 0;
}
