#%Module1.0
# For Environment Modules and Lmod: `module use PREFIX/share/modulefiles`, then `module load tramline`.
module-whatis "Tramline: MPI's commands and libraries, also for programs that were built with another MPI"

# The prefix is found from this file's place, so it may move. The added part makes Tcl follow a link to the file.
set prefix [file normalize $ModulesCurrentModulefile/x]
foreach part {x tramline modulefiles share} { set prefix [file dirname $prefix] }

prepend-path PATH $prefix/bin
prepend-path PKG_CONFIG_PATH $prefix/lib/pkgconfig
prepend-path LD_LIBRARY_PATH $prefix/lib/tramline
setenv MPI_HOME $prefix

# Every Slurm has PMI-2, and it needs no library. `srun --mpi=pmix` outranks this.
setenv SLURM_MPI_TYPE pmi2
# An RPATH in a program outranks the library path, but not this. Only the tasks of `srun` get it.
setenv SRUN_EXPORT_ENV ALL,LD_AUDIT=$prefix/lib/tramline/libtramline_audit.so
