// Sample the stacks of the threads that make CUDA calls.
#include "stacks/sampler.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "stacks/output.h"
#include "stacks/threads.h"
#include "stacks/tree.h"
#include "util/system.h"

#define INTERVAL (2 * MILLISECOND)

// Stopping does not wait for the thread, and a start that comes soon enough keeps it.
static atomic_int state;
enum { NO_THREAD, RUNNING, STOPPING };

static bool goes_on(void) {
  return !atomic_compare_exchange_strong(&state, &(int){STOPPING}, NO_THREAD);
}

static void sample(const Thread *thread, Walk *walks) {
  SampleRecord record = {unix_ns(), thread->id, 0};
  if (!thread_walk(thread, &walks[0]) || !thread_walk(thread, &walks[1])) return;
  frames_keep_common(&walks[0], &walks[1]);
  if (!stacks_lock()) return;
  if ((record.stack_id = tree_add_walk(0, &walks[0]))) {
    tree_write(record.stack_id);
    output_add(SECTION_HOST_SAMPLES, &record, sizeof record);
  }
  stacks_unlock();
}

static void *serve(void *unused) {
  Walk *walks = malloc(2 * sizeof *walks);
  while (sleep_ns(INTERVAL), goes_on()) {
    Thread threads[THREAD_LIMIT];
    if (!walks || !stacks_lock()) continue;
    memcpy(threads, threads_all(), sizeof threads);
    stacks_unlock();
    for (size_t i = 0; i < THREAD_LIMIT; i++)
      if (threads[i].id) sample(&threads[i], walks);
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
