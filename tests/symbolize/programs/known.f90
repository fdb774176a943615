module grid
  implicit none
  character, pointer, volatile :: kept(:)
contains
  subroutine refine()
    allocate(kept(3001)) ! 3001
  end subroutine
end module

program model
  use grid
  call refine()
  call nested()
contains
  subroutine nested()
    allocate(kept(3002)) ! 3002
  end subroutine
end program
