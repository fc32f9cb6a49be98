/* The header in which Open MPI declares its extensions. Tramline's are in mpi.h. */
#ifndef TRAMLINE_MPI_EXT_H
#define TRAMLINE_MPI_EXT_H

#include <mpi.h>

#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK 1

#endif
