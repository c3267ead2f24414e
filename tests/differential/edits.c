/* Changes of the stored matrix, each made to the system's graph too. */
#include "world.h"

PetscErrorCode edit_scale(Draw *draw, World *world) {
  const double factor = draw_chance(draw, 0.3) ? 2 : draw_decades(draw, -2, 2);

  PetscFunctionBegin;
  for (PetscInt i = 0; i < world->system.rows; i++) world->system.nodes[i].scale *= sqrt(factor);
  PetscCall(MatScale(world->stored, factor));
  PetscCall(operator_note_new_values(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode edit_shift(Draw *draw, World *world) {
  Node *nodes = world->system.nodes;
  const double shift = draw_decades(draw, -8, 0.5) * PetscSqr(nodes[0].scale);

  PetscFunctionBegin;
  for (PetscInt i = 0; i < world->system.rows; i++)
    nodes[i].extra += shift / PetscSqr(nodes[i].scale);
  PetscCall(MatShift(world->stored, shift));
  PetscCall(operator_note_new_values(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode edit_diagonal_scale(Draw *draw, World *world) {
  const double low = 0.5, high = 2;
  Draw same = *draw;

  PetscFunctionBegin;
  for (PetscInt i = 0; i < world->system.rows; i++)
    world->system.nodes[i].scale *= draw_between(&same, low, high);
  PetscCall(draw_vector(draw, low, high, world->work));
  PetscCall(MatDiagonalScale(world->stored, world->work, world->work));
  PetscCall(operator_note_new_values(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_edge(Draw *draw, World *world, Edge edge) {
  PetscFunctionBegin;
  if (edge.i == edge.j) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(system_link(&world->system, edge.i, edge.j, edge.weight));
  PetscCall(format_add_edge(&world->system, edge, world->stored));
  PetscCall(assemble(world->stored));
  PetscCall(operator_note_new_values(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static Edge *draw_edge(Draw *draw, const System *system) {
  return &system->edges[draw_below(draw, system->edge_count)];
}

PetscErrorCode edit_set_values(Draw *draw, World *world) {
  return add_edge(draw, world, *draw_edge(draw, &world->system));
}

PetscErrorCode edit_new_entries(Draw *draw, World *world) {
  const PetscInt i = draw_below(draw, world->system.rows), j = draw_below(draw, world->system.rows);
  return add_edge(draw, world, (Edge){i, j, 1});
}

/* Two edges swap their ends. As a rule that keeps the count of entries, and so the nonzero state.
 */
PetscErrorCode edit_rewire(Draw *draw, World *world) {
  Edge *one = draw_edge(draw, &world->system), *other = draw_edge(draw, &world->system);
  const PetscInt end = one->j;

  PetscFunctionBegin;
  if (one->i != other->j && other->i != end) {
    one->j = other->j;
    other->j = end;
  }
  PetscCall(format_fill(&world->system, world->stored));
  PetscCall(operator_note_new_values(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Multiplies an entry of an AIJ matrix as the owner of a shared array would: PETSc learns nothing.
 */
static PetscErrorCode scale_silently(Mat matrix, PetscInt row, PetscInt column, double factor) {
  const PetscInt *far_columns = NULL, *columns;
  const PetscScalar *values;
  PetscInt first, end, count;
  PetscBool parallel;
  Mat near = matrix, far = NULL;

  PetscFunctionBegin;
  PetscCall(MatGetOwnershipRange(matrix, &first, &end));
  if (row < first || row >= end) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscObjectBaseTypeCompare((PetscObject)matrix, MATMPIAIJ, &parallel));
  if (parallel) PetscCall(MatMPIAIJGetSeqAIJ(matrix, &near, &far, &far_columns));
  const bool is_far = parallel && (column < first || column >= end);
  PetscCall(MatGetRow(is_far ? far : near, row - first, &count, &columns, &values));
  for (PetscInt k = 0; k < count; k++)
    if ((is_far ? far_columns[columns[k]] : first + columns[k]) == column)
      ((PetscScalar *)values)[k] *= factor;
  PetscCall(MatRestoreRow(is_far ? far : near, row - first, &count, &columns, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* These often change one bit, as a fault would: 2 becomes 3 or 4. */
PetscErrorCode edit_diagonal_silently(Draw *draw, World *world) {
  const double factors[] = {1.5, 2, 1 + DBL_EPSILON, 1.1};
  const double factor = factors[draw_below(draw, PETSC_STATIC_ARRAY_LENGTH(factors))];
  const PetscInt row = draw_below(draw, world->system.rows);
  Node *node = &world->system.nodes[row];

  PetscFunctionBegin;
  node->extra += (factor - 1) * system_diagonal(&world->system, row) / PetscSqr(node->scale);
  PetscCall(scale_silently(world->stored, row, row, factor));
  PetscCall(operator_note_new_values(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode edit_pair_silently(Draw *draw, World *world) {
  System *system = &world->system;
  const Edge pair = *draw_edge(draw, system);
  const double factor = draw_chance(draw, 0.5) ? 0.5 : 0.75;

  PetscFunctionBegin;
  for (Edge *edge = system->edges; edge < system->edges + system->edge_count; edge++) {
    if (!(edge->i == pair.i && edge->j == pair.j) && !(edge->i == pair.j && edge->j == pair.i))
      continue;
    Node *ends[] = {&system->nodes[edge->i], &system->nodes[edge->j]};
    for (int k = 0; k < 2; k++)
      if (!ends[k]->boundary) ends[k]->extra += (1 - factor) * fabs(edge->weight);
    edge->weight *= factor;
  }
  PetscCall(scale_silently(world->stored, pair.i, pair.j, factor));
  PetscCall(scale_silently(world->stored, pair.j, pair.i, factor));
  PetscCall(operator_note_new_values(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}
