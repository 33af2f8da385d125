// Clocks and threads.
#pragma once
#include <stdint.h>

#define MILLISECOND 1000000LL
#define SECOND 1000000000LL
#define COUNT(array) (sizeof(array) / sizeof *(array))

int64_t unix_ns(void);  // the clock that CUPTI uses
int64_t steady_ns(void);
void sleep_ns(int64_t duration);
uint32_t thread_id(void);
void system_after_fork(void);
