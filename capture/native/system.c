#include "system.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static __thread uint32_t this_thread;

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t unix_ns(void) { return read_clock(CLOCK_REALTIME); }

int64_t steady_ns(void) { return read_clock(CLOCK_MONOTONIC); }

void sleep_ns(int64_t duration) {
  nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}

uint32_t thread_id(void) {
  if (!this_thread) this_thread = (uint32_t)syscall(SYS_gettid);
  return this_thread;
}

void system_after_fork(void) { this_thread = 0; }
