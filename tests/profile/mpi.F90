! Each rank writes 400 bytes of "out", through the module that BINDING names.
program checkpoint
  use BINDING
  HANDLE :: file
  integer :: rank, error, data(100) = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_File_open(MPI_COMM_WORLD, 'out', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file, error)
  call MPI_File_write_at_all(file, int(400*rank, MPI_OFFSET_KIND), data, 100, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  call MPI_File_close(file, error)
  call MPI_Finalize(error)
end program
