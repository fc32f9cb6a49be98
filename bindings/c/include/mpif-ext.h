! The file in which Open MPI declares its extensions. Tramline's are in mpif.h.
