// Where the warps of each kernel are, and what they wait for, if the option `pc_sampling` asks.
// Without it these do nothing. When sampling fails, a diagnostic says why and tracing goes on.
// Call them with the session's lock held.
#pragma once
#include <stdbool.h>

// `is_late`: CUDA is in use, so this thread's context is tried at once.
void pc_sampling_start(bool is_late);
// No more contexts are taken up. Sampling goes on, for the work in flight.
void pc_sampling_stop(void);
// Has the flush thread read what CUPTI has gathered. This does not wait for it.
void pc_sampling_collect(void);
// Saves the last samples, and gives the hardware back. It may leave all calls passing the barrier.
void pc_sampling_release(void);
// Whether a context is still sampled, which rules out detaching CUPTI.
bool pc_sampling_is_on(void);
// Once all records are in: tells of launches whose kernels have none.
void pc_sampling_end_spool(void);
void pc_sampling_begin_spool(void);
void pc_sampling_after_fork(void);
