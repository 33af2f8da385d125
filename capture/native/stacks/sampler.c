// Sample the stacks of the threads that make CUDA calls.
#include "stacks/sampler.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "stacks/output.h"
#include "stacks/tree.h"
#include "util/system.h"

#define INTERVAL (2 * MILLISECOND)
// Reading a thread from outside slows it. One that makes this many calls in an interval is about to
// read its own stack anyway.
enum { BUSY_CALLS = 20 };

// Stopping does not wait for the thread, and a start that comes soon enough keeps it.
static atomic_int state;
enum { NO_THREAD, RUNNING, STOPPING };

static bool goes_on(void) {
  return !atomic_compare_exchange_strong(&state, &(int){STOPPING}, NO_THREAD);
}

static void add_sample(int64_t time_ns, const Thread *thread, const Walk *walk) {
  SampleRecord record = {time_ns, thread->id, tree_add_walk(0, walk)};
  if (!record.stack_id) return;
  tree_write(record.stack_id);
  output_add(SECTION_HOST_SAMPLES, &record, sizeof record);
}

void sampler_see_own_stack(Thread *thread, const Walk *walk) {
  if (thread->owes_sample) add_sample(unix_ns(), thread, walk);
  thread->owes_sample = false;
}

static void sample(const Thread *thread, Walk *walks) {
  int64_t time_ns = unix_ns();
  if (!thread_walk(thread, &walks[0]) || !thread_walk(thread, &walks[1])) return;
  frames_keep_common(&walks[0], &walks[1]);
  if (stacks_lock()) add_sample(time_ns, thread, &walks[0]), stacks_unlock();
}

static void *serve(void *unused) {
  Walk *walks = malloc(2 * sizeof *walks);
  while (sleep_ns(INTERVAL), goes_on()) {
    Thread threads[THREAD_LIMIT];
    if (!walks || !stacks_lock()) continue;
    size_t count = 0;
    for (Thread *thread = threads_all(); thread < threads_all() + THREAD_LIMIT; thread++) {
      thread->owes_sample = thread->recent_calls >= BUSY_CALLS;
      thread->recent_calls = 0;
      if (thread->id && !thread->owes_sample) threads[count++] = *thread;
    }
    stacks_unlock();
    for (size_t i = 0; i < count; i++) sample(&threads[i], walks);
  }
  free(walks);
  return NULL;
}

void sampler_start(void) {
  pthread_t thread;
  if (atomic_exchange(&state, RUNNING) != NO_THREAD) return;
  if (thread_start(&thread, serve, "gputrace-sample")) pthread_detach(thread);
  else state = NO_THREAD;
}

void sampler_stop(void) { atomic_compare_exchange_strong(&state, &(int){RUNNING}, STOPPING); }

void sampler_after_fork(void) { state = NO_THREAD; }
