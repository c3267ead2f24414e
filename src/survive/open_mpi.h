/* What it takes for Open MPI to outlive a death, beyond its own defaults. */
#ifndef RPCG_SURVIVE_OPEN_MPI_H
#define RPCG_SURVIVE_OPEN_MPI_H

/* Before MPI_Init(). It does nothing in a job that was not launched for ULFM. */
void open_mpi_prepare(void);
/* After it, under ULFM. Puts the mends in force, tries them, and warns of each that is not. Does
   not communicate. */
void open_mpi_mend(void);

#endif
