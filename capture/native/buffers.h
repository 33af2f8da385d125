// The memory that CUPTI fills with records.
#pragma once
#include "records.h"

bool buffers_register(void);
// Collects what is complete. With `force`, also what is not, which then never gets its times.
void buffers_flush(bool force);
// Takes the complete records out of buffers that unfinished work holds back, and writes all.
void buffers_write(void);
// How many buffers CUPTI has kept through at least `writes` calls of buffers_write().
unsigned buffers_held(unsigned writes);
// After the last flush: gives up on buffers that CUPTI did not return, and frees the others.
void buffers_release(void);
Progress buffers_progress(void);
void buffers_after_fork(void);
