! field FILE slow|fixed: relaxes a field and writes it after each sweep, formatted or unformatted.
program field
    implicit none
    real(8) :: values(100000)
    character(4096) :: path, mode
    integer :: unit, sweep, iteration

    call get_command_argument(1, path)
    call get_command_argument(2, mode)
    open(newunit=unit, file=path, access='stream', form=trim(merge('formatted  ', 'unformatted', mode == 'slow')))
    call random_number(values)
    do sweep = 1, 30
        do iteration = 1, 200
            values(2:) = (values(2:) + values(:size(values) - 1)) / 2
        end do
        call write_field()
    end do
    close(unit)
contains
    subroutine write_field()
        if (mode == 'slow') then
            write(unit, '(5es24.16)') values
        else
            write(unit) values
        end if
    end subroutine
end program
