/* What the thread that solves is doing, for another thread to see whether it makes progress. */
#ifndef RPCG_LINEAR_ACTIVITY_H
#define RPCG_LINEAR_ACTIVITY_H

typedef enum {
  ACTIVITY_NO_SOLVE,
  ACTIVITY_UNTIMED,  /* within a solve, and of any length: set-up, output, the caller's monitors */
  ACTIVITY_OPERATOR, /* A, M⁻¹, or a pass over vectors */
  ACTIVITY_REDUCTION
} Activity;

/* Returns the activity so far, for the caller to switch back to. After an error, the end of the
   solve does that. */
Activity activity_switch(Activity next);
/* For any thread. */
Activity activity_now(void);
unsigned long activity_switches(void);

#endif
