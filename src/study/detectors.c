#include "study/detectors.h"

const RpcgDetector *detectors_get(int index) {
  const RpcgDetector *detector = NULL;
  PetscCallAbort(PETSC_COMM_SELF, RpcgDetectorGet(index, &detector));
  return detector;
}

int detectors_count(void) {
  int count = 0;
  while (detectors_get(count)) count++;
  return count;
}

int detectors_test_count(const RpcgDetector *detector) {
  int count = 0;
  while (count < RPCG_MAX_TESTS && detector->tests[count].name) count++;
  return count;
}
