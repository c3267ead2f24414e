petsc: ["3.26"]
mpi: [openmpi]
c_stdlib: [sysroot]
c_stdlib_version: ["2.34"]
# The Fortran compiler has to read the modules of conda-forge's PETSc.
c_compiler_version: ["15"]
fortran_compiler_version: ["15"]
