! Procedures of one name in two modules.
module coarse
contains
  subroutine smooth(total)
    real(8) :: total
    integer :: i
    do i = 1, 30000000
      total = total + 1d0 / i
    end do
  end subroutine
end module

module fine
contains
  subroutine smooth(total)
    real(8) :: total
    integer :: i
    do i = 1, 10000000
      total = total + 1d0 / i
    end do
  end subroutine
end module

program namesakes
  use coarse, only: smooth_coarse => smooth
  use fine, only: smooth_fine => smooth
  real(8) :: total = 0
  call smooth_coarse(total)
  call smooth_fine(total)
  print *, total
end program
