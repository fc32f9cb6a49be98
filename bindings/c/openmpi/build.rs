fn main() -> std::io::Result<()> {
    tramline_mpi_table::build(tramline_mpi_table::Face::OpenMpi)
}
