/* A library built for one PETSc loads into a program that runs on another, and brings its own PETSc
   with it. It would then register its type with a PETSc that nobody uses, or read the other's
   objects by the wrong layout. So every PETSc in the process is asked for its version. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for dl_iterate_phdr() and dladdr()
#include "ksp/petsc_version.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#define REMEDY "Build rpcg again, against the PETSc that this program uses.\n"

/* Room for the PetscInt of any build. A small number fills one half and leaves the other 0. */
typedef struct {
  _Alignas(int64_t) int32_t halves[2];
} AnyInt;

typedef int (*GetVersion)(AnyInt *major, AnyInt *minor, AnyInt *subminor, AnyInt *release);

static int value_of(AnyInt number) {
  return number.halves[0] | number.halves[1];
}

/* The object's PetscGetVersionNumber(), or that of a library it needs; else NULL. */
static void *find_version_function(const char *path) {
  if (!strstr(path, "petsc")) return NULL;
  void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (!object) return NULL;
  void *function = dlsym(object, "PetscGetVersionNumber");
  dlclose(object);
  return function;
}

/* `context` is the Dl_info of the first PETSc that was found. Returns 1 on a conflict. */
static int check_object(struct dl_phdr_info *object, size_t size, void *context) {
  Dl_info *first = context, found;
  AnyInt major = {0}, minor = {0}, subminor = {0}, release = {0};
  (void)size;

  void *function = find_version_function(object->dlpi_name);
  if (!function || !dladdr(function, &found)) return 0;
  ((GetVersion)function)(&major, &minor, &subminor, &release);
  if (value_of(major) != PETSC_VERSION_MAJOR || value_of(minor) != PETSC_VERSION_MINOR) {
    fprintf(stderr, "rpcg was built for PETSc %d.%d.%d, but runs in PETSc %d.%d.%d (%s). " REMEDY,
            PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR, PETSC_VERSION_SUBMINOR, value_of(major),
            value_of(minor), value_of(subminor), found.dli_fname);
    return 1;
  }
  if (!first->dli_fbase) *first = found;
  if (found.dli_fbase == first->dli_fbase) return 0;
  fprintf(stderr, "rpcg and this program use two builds of PETSc %d.%d: %s and %s. " REMEDY,
          PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR, found.dli_fname, first->dli_fname);
  return 1;
}

/* PetscError() cannot carry the message, since it may be that of the PETSc which never started. */
PetscErrorCode petsc_version_check(void) {
  Dl_info first = {0};
  return dl_iterate_phdr(check_object, &first) ? PETSC_ERR_LIB : PETSC_SUCCESS;
}
