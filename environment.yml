name: rpcg
channels: [conda-forge, nodefaults]
dependencies: [petsc=*=real*, slepc, openmpi, pkg-config, cmake, ninja, c-compiler,
               fortran-compiler, jansson, libarchive, zlib, xxhash, cmocka, python, scipy,
               matplotlib-base, petsc4py]
