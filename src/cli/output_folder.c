#include "cli/output_folder.h"

#include <fnmatch.h>

#include "cli/options.h"
#include "problems/collective.h"
#include "store/file.h"

static bool replaces_one_of(const OutputFolder *folder, const char *const files[]) {
  char target[PATH_MAX], inside[2 * PATH_MAX];
  output_follow_links(folder->report, target);
  const char *slash = strrchr(target, '/'), *name = slash ? slash + 1 : target;
  for (const char *const *file = files; *file; file++) {
    snprintf(inside, sizeof inside, "%s/%s", folder->path,
             fnmatch(*file, name, 0) == 0 ? name : *file);
    if (output_replaces(folder->report, inside)) return true;
  }
  return false;
}

PetscErrorCode output_folder_read(const char *const files[], OutputFolder *folder) {
  const MPI_Comm comm = PETSC_COMM_WORLD;
  const bool root = collective_is_root(comm);
  Complaint complaint = {""};
  PetscFunctionBeginUser;
  *folder = (OutputFolder){0};
  PetscCall(option_text("-out", &folder->path));
  if (folder->path) {
    const int length =
        snprintf(folder->table, sizeof folder->table, "%s/%s", folder->path, files[0]);
    REFUSE_UNLESS(length < PETSC_MAX_PATH_LEN, "-out: the folder's name is too long");
    PetscCall(collective_check_written(comm, folder->path, root ? output_folder(folder->path) : 0));
    PetscCall(
        collective_check_written(comm, folder->table, root ? output_check(folder->table) : 0));
  }
  PetscCall(option_output_path("-report", &folder->report));
  if (root && folder->path && folder->report && replaces_one_of(folder, files))
    complaint_set(&complaint, folder->report,
                  "-report would replace a file that the command needs in -out; name another");
  PetscCall(collective_refuse(comm, complaint.text));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode output_folder_list_matrices(const OutputFolder *folder, const Invocation *invocation,
                                           int *count, MatrixName **list) {
  const MPI_Comm comm = invocation->comm;
  PetscFunctionBeginUser;
  PetscCall(
      names_list_matrices(comm, invocation->operand_count, invocation->operands, count, list));
  for (int i = 0; i < *count; i++) /* an operand may have been a folder of them */
    PetscCall(names_check_distinct(comm, folder->report, (*list)[i].name, CONTENT_MATRIX));
  PetscFunctionReturn(PETSC_SUCCESS);
}
