// The Python threads that made CUDA calls most recently, and reading their stacks from outside.
#pragma once
#include <pthread.h>

#include "python/frames.h"

enum { THREAD_LIMIT = 16 };

typedef struct {
  uint32_t id;  // 0: an empty slot
  pthread_t handle;
  uintptr_t state;
  int handle_offset;  // where `state` holds `handle`
  uint64_t last_call;
} Thread;

// These two need the lock.
const Thread *threads_note_call(uintptr_t thread_state);
const Thread *threads_all(void);  // THREAD_LIMIT slots

// Through the kernel. False if the thread has ended, or has no frames.
bool thread_walk(const Thread *thread, Walk *walk);
void threads_after_fork(void);
