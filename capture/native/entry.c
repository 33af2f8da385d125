// How the agent starts and ends: injected by CUDA or NVTX, or called by the program.
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "buffers.h"
#include "counters.h"
#include "gate.h"
#include "gputrace.h"
#include "hang.h"
#include "markers.h"
#include "notes.h"
#include "nvtx.h"
#include "options.h"
#include "schedule.h"
#include "session.h"
#include "spool.h"
#include "system.h"
#include "triggers.h"

#define WAIT_AT_EXIT (2 * SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { UNUSED, INJECTED, ATTACHED } mode;
static atomic_bool cuda_has_started;

static void at_exit(void) { session_close(WAIT_AT_EXIT, false); }

// A forked child has none of the threads, and must leave its parent's spool alone. It is recorded
// only if its parent had not started CUDA, as otherwise it cannot use CUDA.
static void in_forked_child(void) {
  pthread_mutex_init(&lock, NULL);
  mode = cuda_has_started ? INJECTED : UNUSED;
  system_after_fork();
  spool_after_fork();
  notes_after_fork();
  markers_after_fork();
  nvtx_after_fork();
  buffers_after_fork();
  counters_after_fork();
  gate_after_fork();
  hang_after_fork();
  triggers_after_fork();
  session_after_fork();
  schedule_after_fork();
}

__attribute__((constructor)) static void prepare_for_forks(void) {
  pthread_atfork(NULL, NULL, in_forked_child);
}

static bool start(const char *options) {
  options_load(options);
  if (!session_open(schedule_window())) return false;
  triggers_load();
  if (!schedule_start()) diagnose("cupti_error", 1, "The agent could not start its thread.");
  return true;
}

void gputrace_join_recording(void) {
  const char *options = getenv("GPUTRACE_AGENT");
  int programs_errno = errno;
  pthread_mutex_lock(&lock);
  if (options && mode == UNUSED) {
    mode = INJECTED;
    if (start(options)) atexit(at_exit);
    else fprintf(stderr, "gputrace: this process is not recorded: %s: %m\n", option("spool"));
  }
  pthread_mutex_unlock(&lock);
  errno = programs_errno;
}

GPUTRACE_EXPORT int InitializeInjection(void) {
  gputrace_join_recording();
  cuda_has_started = true;
  session_use_cuda(false);
  schedule_wake();
  atexit(at_exit);  // again, so that it runs before the handlers that CUPTI has just added
  return 1;
}

static void detach(int64_t timeout_ns) {
  schedule_stop();
  session_close(timeout_ns, true);
  mode = UNUSED;
}

static int attach(const char *options) {
  static bool exit_is_handled;
  if (mode != UNUSED || getenv("GPUTRACE_AGENT")) return GPUTRACE_BUSY;
  if (!start(options)) return GPUTRACE_NO_SPOOL;
  mode = ATTACHED;
  if (!session_use_cuda(true)) {
    detach(0);
    return GPUTRACE_NO_CUPTI;
  }
  if (!exit_is_handled) exit_is_handled = !atexit(at_exit);
  return GPUTRACE_OK;
}

int gputrace_attach(const char *options) {
  pthread_mutex_lock(&lock);
  int status = attach(options);
  pthread_mutex_unlock(&lock);
  return status;
}

void gputrace_flush(void) { session_flush(); }

void gputrace_detach(double timeout_s) {
  pthread_mutex_lock(&lock);
  if (mode == ATTACHED) detach(timeout_s * SECOND);
  pthread_mutex_unlock(&lock);
}
