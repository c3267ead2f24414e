#include "pcg/recurrences.h"

const Recurrence *const recurrences[] = {&recurrence_standard, NULL};
