// Samples the stacks of the threads that make CUDA calls, to tell what they did between them.
#pragma once

void sampler_start(void);
void sampler_stop(void);
void sampler_after_fork(void);
