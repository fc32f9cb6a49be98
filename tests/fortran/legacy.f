C     Fixed form, as in Fortran 77: one routine gets several types.
      PROGRAM LEGACY
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER IERR, ME, N(2)
      REAL*8 X, T
      CALL MPI_INIT(IERR)
      T = MPI_WTIME()
      CALL MPI_COMM_RANK(MPI_COMM_WORLD, ME, IERR)
      N(1) = 1
      N(2) = ME
      X = 0.25
      CALL MPI_ALLREDUCE(MPI_IN_PLACE, N, 2, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, IERR)
      CALL MPI_ALLREDUCE(MPI_IN_PLACE, X, 1, MPI_REAL8, MPI_SUM,
     &                   MPI_COMM_WORLD, IERR)
      T = MPI_WTIME() - T
      IF (ME .EQ. 0) PRINT '(2I2,F5.2,L2)', N, X, T.GT.0 .AND. T.LT.60
      CALL MPI_FINALIZE(IERR)
      END
