/* What the thread that solves is doing, for another thread to see whether it makes progress. */
#ifndef RPCG_LINEAR_ACTIVITY_H
#define RPCG_LINEAR_ACTIVITY_H

typedef enum {
  ACTIVITY_NO_SOLVE,
  ACTIVITY_UNTIMED,  /* within a solve, and of any length: set-up, output, the caller's monitors */
  ACTIVITY_OPERATOR, /* A, M⁻¹, or a pass over vectors */
  ACTIVITY_REDUCTION,
  ACTIVITIES
} Activity;

/* Returns the activity so far, for the caller to switch back to. After an error, the end of the
   solve does that. */
Activity activity_switch(Activity next);
/* For any thread. It grows at each switch, and its remainder by ACTIVITIES is the activity. */
unsigned long activity_stamp(void);

#endif
