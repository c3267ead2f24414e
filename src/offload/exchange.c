#include "offload/exchange.h"

/* Makes the halo's roots the entries that are sent, in place of all the rank's, and lists them. */
static PetscErrorCode keep_sent_entries(PetscSF forest, Regions *owner, GatherArguments *gather) {
  PetscInt roots, leaves, sent = 0, *places, *found;
  const PetscSFNode *remote;
  const PetscInt *readers;
  PetscSFNode *nodes;
  int32_t *list;

  PetscFunctionBegin;
  PetscCall(PetscSFComputeDegreeBegin(forest, &readers));
  PetscCall(PetscSFComputeDegreeEnd(forest, &readers));
  PetscCall(PetscSFGetGraph(forest, &roots, &leaves, NULL, &remote));
  PetscCall(PetscMalloc4(roots, &places, roots, &list, leaves, &found, leaves, &nodes));
  for (PetscInt i = 0; i < roots; i++) {
    places[i] = sent;
    if (readers[i]) list[sent++] = (int32_t)i;
  }
  PetscCall(PetscSFBcastBegin(forest, MPIU_INT, places, found, MPI_REPLACE));
  PetscCall(PetscSFBcastEnd(forest, MPIU_INT, places, found, MPI_REPLACE));
  for (PetscInt j = 0; j < leaves; j++) nodes[j] = (PetscSFNode){remote[j].rank, found[j]};
  PetscCall(
      PetscSFSetGraph(forest, sent, leaves, NULL, PETSC_COPY_VALUES, nodes, PETSC_COPY_VALUES));
  PetscCall(PetscSFSetUp(forest));
  *gather = (GatherArguments){.count = (size_t)sent, .n = (size_t)roots};
  PetscCall(
      device_array(owner, CONTENT_INDICES, list, gather->count * sizeof *list, &gather->list));
  PetscFunctionReturn(PetscFree4(places, list, found, nodes));
}

PetscErrorCode exchange_create(Mat A, size_t count, const PetscInt *columns, Regions *owner,
                               Exchange *exchange) {
  GatherArguments *gather = &exchange->gather;
  Regions *buffers = &exchange->buffers;

  PetscFunctionBegin;
  PetscCall(halo_create(A, count, 1, columns, 0, &exchange->halo));
  PetscCall(keep_sent_entries(exchange->halo.exchange, owner, gather));
  PetscCall(PetscMalloc1(gather->count, &exchange->staged));
  PetscCall(
      device_array(buffers, CONTENT_DOUBLES, NULL, gather->count * sizeof(double), &gather->out));
  PetscCall(
      device_array(buffers, CONTENT_DOUBLES, NULL, count * sizeof(double), &exchange->values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode exchange_destroy(Exchange *exchange) {
  PetscFunctionBegin;
  device_release_all(&exchange->buffers);
  PetscCall(PetscFree(exchange->staged));
  PetscFunctionReturn(halo_destroy(&exchange->halo));
}

PetscErrorCode exchange_begin(const Exchange *exchange, const double *x) {
  GatherArguments gather = exchange->gather;

  PetscFunctionBegin;
  gather.in = x;
  PetscCall(device_launch(KERNEL_gather, gather.count, &gather));
  PetscCall(device_memory.copy(exchange->staged, gather.out, gather.count * sizeof *x));
  PetscFunctionReturn(halo_begin(&exchange->halo, exchange->staged));
}

PetscErrorCode exchange_end(const Exchange *exchange) {
  const Halo *halo = &exchange->halo;

  PetscFunctionBegin;
  PetscCall(halo_end(halo, exchange->staged));
  PetscFunctionReturn(
      device_memory.copy(exchange->values, halo->values, halo->count * sizeof(double)));
}
