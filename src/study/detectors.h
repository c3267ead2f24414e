/* The registered detectors, for loops that cannot fail. Nothing here is collective. */
#ifndef RPCG_STUDY_DETECTORS_H
#define RPCG_STUDY_DETECTORS_H

#include <rpcg_detector.h>

int detectors_count(void);
/* NULL past the last. The registry owns it. */
const RpcgDetector *detectors_get(int index);
int detectors_test_count(const RpcgDetector *detector);

#endif
