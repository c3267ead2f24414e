#include "cli/record/machine.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "compat/versions.h"

/* Folders get published, so no other variable is recorded, and neither is the host's name. */
static const char *const VARIABLES[] = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                                        "OPENBLAS_CORETYPE", "MKL_NUM_THREADS"};

/* The first processor's lines that name its type on x86, Arm or POWER. Its features choose the
   kernels of rpcg and of the BLAS. */
static json_t *describe_processor(void) {
  static const char *const keys[] = {"model name", "cpu family", "model",
                                     "cache size", "flags",      "CPU implementer",
                                     "CPU part",   "cpu",        "Features"};
  json_t *processor = json_object();
  FILE *file = fopen("/proc/cpuinfo", "r");
  char *line = NULL;
  size_t room = 0;
  while (file && getline(&line, &room, file) > 1) {
    line[strcspn(line, "\n")] = '\0';
    const char *value = strstr(line, ": ");
    line[strcspn(line, "\t:")] = '\0';
    for (size_t i = 0; value && i < PETSC_STATIC_ARRAY_LENGTH(keys); i++)
      if (strcmp(line, keys[i]) == 0) json_object_set_new(processor, line, json_text(value + 2));
  }
  free(line);
  if (file) (void)fclose(file);
  return processor;
}

json_t *machine_describe(void) {
  json_t *versions = describe_versions(), *environment = json_object();
  struct utsname system = {0};

  (void)uname(&system);
  json_object_update_new(versions,
                         json_pack("{ss si so}", "compiler", __VERSION__, "index_bits",
                                   (int)(CHAR_BIT * sizeof(PetscInt)), "system",
                                   json_sprintf("%s %s", system.sysname, system.release)));
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(VARIABLES); i++) {
    const char *value = getenv(VARIABLES[i]);
    json_object_set_new(environment, VARIABLES[i], value ? json_text(value) : json_null());
  }
  return json_pack(
      "{so si s{ss so sI sI} so}", "versions", versions, "ranks", ranks_in(MPI_COMM_WORLD),
      "hardware", "architecture", system.machine, "processor", describe_processor(), "cores",
      (json_int_t)sysconf(_SC_NPROCESSORS_ONLN), "memory_bytes",
      (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "environment", environment);
}
