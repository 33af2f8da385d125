// Samples the stacks of the threads that make CUDA calls, to tell what they did between them.
#pragma once
#include "stacks/threads.h"

void sampler_start(void);
void sampler_stop(void);
// With the lock, on each call of the thread.
void sampler_see_own_stack(Thread *thread, const Walk *walk);
void sampler_after_fork(void);
