#include "gate.h"

#include <errno.h>
#include <stdatomic.h>

#include "system.h"

// Finalizing waits for the GPU, and the GPU may wait for a launch by a thread that is held.
#define LONGEST_HOLD (10 * SECOND)
#define NAP (MILLISECOND / 5)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // keeps a count and its round together
static unsigned counting_round;
static atomic_uint open_calls, held_threads;
static atomic_bool is_closed;
static __thread struct Own {
  unsigned round, depth;
} own;
static __thread bool is_keeper;

void gate_begin_counting(void) {
  pthread_mutex_lock(&lock);
  counting_round++;
  open_calls = 0;
  pthread_mutex_unlock(&lock);
}

// Returns whether the thread is outside every counted call.
static bool count(bool is_entering) {
  pthread_mutex_lock(&lock);
  if (own.round != counting_round) own = (struct Own){counting_round, 0};
  if (is_entering && !own.depth++) open_calls++;
  if (!is_entering && own.depth && !--own.depth) open_calls--;
  pthread_mutex_unlock(&lock);
  return !own.depth;
}

void gate_pass(bool is_entering) {
  if (is_keeper || !count(is_entering) || !is_closed) return;
  int programs_errno = errno;
  held_threads++;
  for (int64_t end = steady_ns() + LONGEST_HOLD; is_closed && steady_ns() < end;) sleep_ns(NAP);
  held_threads--;
  errno = programs_errno;
}

void gate_close(int64_t settle_ns) {
  is_keeper = is_closed = true;
  // In naps, so that a pause of the whole process does not count as the other threads' chance.
  for (int64_t slept = 0; slept < settle_ns; slept += MILLISECOND) sleep_ns(MILLISECOND);
}

static bool comes_to_zero(const atomic_uint *number, int64_t timeout_ns) {
  for (int64_t end = steady_ns() + timeout_ns; *number && steady_ns() < end;) sleep_ns(NAP);
  return !*number;
}

bool gate_wait_for_calls(int64_t timeout_ns) { return comes_to_zero(&open_calls, timeout_ns); }

void gate_open(void) {
  is_keeper = is_closed = false;
  comes_to_zero(&held_threads, SECOND);  // none may return into the CUPTI of a later attach
}

void gate_after_fork(void) {
  pthread_mutex_init(&lock, NULL);
  is_closed = false;
  open_calls = held_threads = 0;
}
