/* Playing a recording. */
#include "inject/recording.h"

/* The first of `count` records, `size` bytes apart, whose leading number is at least `solve`. */
static size_t first_of(const void *records, size_t count, size_t size, int64_t solve) {
  size_t low = 0;
  while (low < count) {
    const size_t middle = low + (count - low) / 2;
    if (*(const int64_t *)((const char *)records + middle * size) < solve)
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

/* The stretch of records for one solve: its length, and where it begins. */
static size_t stretch_of(const void *records, size_t count, size_t size, int64_t solve,
                         size_t *first) {
  if (count > 0 && *(const int64_t *)records == EVERY_SOLVE) solve = EVERY_SOLVE;
  *first = first_of(records, count, size, solve);
  return first_of(records, count, size, solve + 1) - *first;
}

Playback playback_of(const Recording *recording, int64_t solve) {
  Playback playback = {0};
  size_t first;
  playback.fault_count =
      stretch_of(recording->faults, recording->fault_count, sizeof(RecordedFault), solve, &first);
  if (playback.fault_count) playback.faults = recording->faults + first;
  playback.time_count =
      stretch_of(recording->times, recording->time_count, sizeof(RecordedTimes), solve, &first);
  if (playback.time_count) playback.times = recording->times + first;
  return playback;
}

const Fault *playback_iteration(Playback *playback, int64_t executed) {
  while (playback->next_in_iteration < playback->fault_count) {
    const RecordedFault *recorded = &playback->faults[playback->next_in_iteration];
    const bool of_iteration = recorded->fault.target != TARGET_VERIFY;
    if (of_iteration && recorded->executed > executed) break;
    playback->next_in_iteration++;
    if (of_iteration) return &recorded->fault;
  }
  return NULL;
}

const Fault *playback_check(Playback *playback, int64_t check, int64_t executed) {
  for (; playback->next_in_check < playback->fault_count; playback->next_in_check++) {
    const RecordedFault *recorded = &playback->faults[playback->next_in_check];
    if (recorded->fault.target != TARGET_VERIFY) continue;
    if (recorded->check ? recorded->check > check : recorded->executed > executed) break;
    playback->next_in_check++;
    return &recorded->fault;
  }
  return NULL;
}

void playback_times(Playback *playback, double *seconds, int count) {
  if (playback->next_times == playback->time_count) return;
  const RecordedTimes *recorded = &playback->times[playback->next_times++];
  for (int i = 0; i < count && i < recorded->count; i++) seconds[i] = recorded->seconds[i];
}
