! Writes "out" and leaves the unit open, for the runtime to flush at exit.
program units
  integer :: i
  open (10, file='out', form='unformatted')
  do i = 1, 30000
    write (10) i, real(i)
  end do
end program
