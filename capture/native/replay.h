// CUPTI's range profiler on one context: it runs a kernel again until every metric is counted.
#pragma once
#include "metrics.h"

typedef struct {
  Metrics metrics;
  CUpti_RangeProfiler_Object *object;
} Replay;

// Those that fail leave a diagnostic. Call replay_close() in any case.
bool replay_open(Replay *replay, CUcontext context, uint32_t device);
// Around one launch. `was_measured` is false if CUPTI passed it over.
bool replay_begin(Replay *replay, uint32_t correlation_id);
bool replay_end(Replay *replay, uint32_t correlation_id, bool *was_measured);
void replay_close(Replay *replay);
// Gives a replayed kernel's record its first metric, the duration, at the end of its launch.
// False if that is not known yet: replay_end() then adds the record.
bool replay_time_kernel(CUpti_ActivityKernel9 *kernel);
// Lets the record of the launch being measured pass with no time, as it must if that hangs.
void replay_stop_waiting(void);
// For when CUPTI has been detached, after which correlation ids start again.
void replay_forget_times(void);
