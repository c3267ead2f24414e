! The C side of the module rpcg: the shapes of rpcg.h's functions, and C's strings.
#include <petsc/finclude/petscksp.h>

module rpcg_c
  use, intrinsic :: iso_c_binding
  use petscksp, only: tKSP
  implicit none

  ! `ksp` is the address that PETSc keeps in a Fortran object's component v.
  abstract interface
    integer(c_int) function no_arguments() bind(C)
      import
    end function

    ! Also for PetscBool, which is an enum or a bool by PETSc's version, and is passed as either.
    integer(c_int) function set_enum(ksp, choice) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      integer(c_int), value :: choice
    end function

    integer(c_int) function set_int(ksp, number) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      PetscInt, value :: number
    end function

    integer(c_int) function set_two_ints(ksp, first, second) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      PetscInt, value :: first, second
    end function

    integer(c_int) function set_int64(ksp, number) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      integer(c_int64_t), value :: number
    end function

    integer(c_int) function set_real(ksp, number) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      real(c_double), value :: number
    end function

    integer(c_int) function set_three_reals(ksp, first, second, third) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      real(c_double), value :: first, second, third
    end function

    integer(c_int) function set_text(ksp, text) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      character(kind=c_char), intent(in), optional :: text(*) ! NULL if absent
    end function

    integer(c_int) function begin_step(ksp, step, count, vectors) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      PetscInt, intent(inout) :: step
      PetscInt, value :: count
      integer(c_intptr_t), intent(in) :: vectors(*)
    end function

    integer(c_int) function get_count(ksp, which, count) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      integer(c_int), value :: which
      integer(c_int64_t), intent(out) :: count
    end function

    integer(c_int) function get_text(ksp, text) bind(C)
      import
      integer(c_intptr_t), value :: ksp
      type(c_ptr), intent(inout) :: text
    end function
  end interface

contains

  integer(c_int) function set_file(setter, ksp, path)
    procedure(set_text) :: setter
    KSP, intent(in) :: ksp
    character(*), intent(in) :: path
    if (path == "") then
      set_file = setter(ksp%v)
    else
      set_file = setter(ksp%v, trim(path) // c_null_char)
    end if
  end function

  ! NULL gives an empty copy.
  subroutine copy_text(text, copy)
    type(c_ptr), intent(in) :: text
    character(:), allocatable, intent(out) :: copy
    character(kind=c_char), pointer :: characters(:)
    interface
      integer(c_size_t) function strlen(string) bind(C)
        import
        type(c_ptr), value :: string
      end function
    end interface

    copy = ""
    if (.not. c_associated(text)) return
    call c_f_pointer(text, characters, [strlen(text)])
    copy = transfer(characters, repeat(" ", size(characters)))
  end subroutine

  ! PetscFree() is a macro. This function applies it to a list, after the list's first n strings.
  integer(c_int) function petsc_free(memory)
    type(c_ptr), intent(inout) :: memory
    PetscInt, parameter :: no_strings = 0
    interface
      integer(c_int) function destroy_list(n, list) bind(C, name="PetscStrNArrayDestroy")
        import
        PetscInt, value :: n
        type(c_ptr), intent(inout) :: list
      end function
    end interface
    petsc_free = destroy_list(no_strings, memory)
  end function

end module
