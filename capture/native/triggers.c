#include "triggers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "callbacks.h"
#include "calls.h"
#include "options.h"
#include "session.h"
#include "system.h"

static _Atomic(const char *) range_name;
static pthread_mutex_t ranges_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned open_ranges;
static atomic_int_fast64_t launches;
static atomic_bool has_fired;
static __thread int launch_depth;

void triggers_load(void) { range_name = option_is("trigger", "nvtx") ? option("range") : NULL; }

static void fire(void) {
  if (unix_ns() < option_number("begin_ns", 0)) return;
  if (!atomic_exchange(&has_fired, true) || !option("once")) session_start(0);
}

void triggers_arm(void) {
  if (option_is("trigger", "cuda"))
    callbacks_watch(CALL_STARTS_PROFILER | CALL_STOPS_PROFILER, true);
  if (option_is("trigger", "launches")) callbacks_watch(CALL_LAUNCHES, true);
}

bool triggers_need_cupti(void) { return option_is("trigger", "cuda") && !option("once"); }

// `wanted` is a name, or name@domain.
static bool matches(const char *wanted, const char *name, const char *domain) {
  size_t size = strlen(name);
  if (strncmp(wanted, name, size)) return false;
  return !wanted[size] || (wanted[size] == '@' && domain && !strcmp(wanted + size + 1, domain));
}

bool triggers_range_starts(const char *name, const char *domain) {
  const char *wanted = range_name;
  if (!wanted || !name || !matches(wanted, name, domain)) return false;
  pthread_mutex_lock(&ranges_lock);
  if (!open_ranges++) fire();
  pthread_mutex_unlock(&ranges_lock);
  return true;
}

void triggers_range_ended(void) {
  pthread_mutex_lock(&ranges_lock);
  if (open_ranges && !--open_ranges) session_stop();
  pthread_mutex_unlock(&ranges_lock);
}

void triggers_profiler_call(bool starts) {
  if (starts) fire();
  else session_stop();
}

// A launch is counted as it returns, so that recording is on before the next one begins.
void triggers_count_launch(bool is_entering) {
  launch_depth += is_entering ? 1 : -1;  // the runtime's launch has the driver's inside it
  if (launch_depth) return;
  int64_t done = ++launches;
  bool starts = done == option_number("first_launch", 1) - 1;
  int64_t last = option_number("last_launch", INT64_MAX);
  if (starts) fire();
  // Other threads may pass the last launch while this one attaches, when there is nothing to stop.
  if (done == last || (starts && launches >= last)) session_stop();
}

void triggers_after_fork(void) {
  pthread_mutex_init(&ranges_lock, NULL);
  range_name = NULL;
  open_ranges = 0;
}
