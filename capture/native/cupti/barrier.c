// Hold the program's threads while CUPTI attaches or detaches.
#include "cupti/barrier.h"

#include <errno.h>
#include <stdatomic.h>

#include "options.h"
#include "util/system.h"

// Finalizing waits for the GPU, and the GPU may wait for a launch by a thread that is held.
#define LONGEST_HOLD (10 * PATIENCE)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // keeps a count and its round together
static unsigned rounds[BARRIER_LANES];  // how often a lane has begun counting anew
static unsigned waits;  // calls of barrier_wait_for_calls()
static atomic_uint earlier_calls;  // those that are open since before the last of them
static atomic_uint open_calls[BARRIER_LANES], held_threads;
static atomic_int_fast64_t closed_until_ns;
static atomic_bool is_sealed;
static __thread struct Own {
  unsigned round, depth;
  unsigned waits;  // how many there had been when its call began
} own[BARRIER_LANES];
static __thread bool is_keeper;  // this thread closed the barrier, and is not held by it

static unsigned count_open_calls(void) {
  return open_calls[BARRIER_WAITS] + open_calls[BARRIER_OTHERS];
}

static bool calls_have_ended(void) { return is_keeper ? !count_open_calls() : !earlier_calls; }

static bool threads_have_left(void) { return !held_threads; }

static bool is_open(void) { return !closed_until_ns || steady_ns() >= closed_until_ns; }

void barrier_begin_counting(Lane lane) {
  pthread_mutex_lock(&lock);
  rounds[lane]++;
  open_calls[lane] = 0;
  pthread_mutex_unlock(&lock);
}

// Returns whether the thread is outside every counted call.
static bool count(Lane lane, bool is_entering) {
  pthread_mutex_lock(&lock);
  for (int each = 0; each < BARRIER_LANES; each++)
    if (own[each].round != rounds[each]) own[each] = (struct Own){.round = rounds[each]};
  bool is_counted = lane != BARRIER_UNCOUNTED;
  if (is_counted && is_entering && !own[lane].depth++) {
    open_calls[lane]++;
    own[lane].waits = waits;
  }
  if (is_counted && !is_entering && own[lane].depth && !--own[lane].depth) {
    open_calls[lane]--;
    earlier_calls -= own[lane].waits != waits;
  }
  pthread_mutex_unlock(&lock);
  return !own[BARRIER_WAITS].depth && !own[BARRIER_OTHERS].depth;
}

static void wait_while_closed(void) {
  if (is_open() || is_keeper) return;
  int programs_errno = errno;
  held_threads++;
  happens_within(is_open, LONGEST_HOLD);
  held_threads--;
  errno = programs_errno;
}

void barrier_pass(Lane lane, bool is_entering) {
  if (is_entering && is_sealed && count(BARRIER_UNCOUNTED, true)) wait_while_closed();
  if (count(lane, is_entering) && !is_entering) wait_while_closed();
}

void barrier_close(int64_t settle_ns) {
  is_keeper = true;
  closed_until_ns = steady_ns() + LONGEST_HOLD;
  // Many short sleeps: if the whole process is paused, the others still get their time to arrive.
  for (int64_t slept = 0; slept < settle_ns; slept += MILLISECOND) sleep_ns(MILLISECOND);
}

bool barrier_wait_for_calls(int64_t timeout_ns) {
  pthread_mutex_lock(&lock);
  waits++;
  earlier_calls = count_open_calls();
  pthread_mutex_unlock(&lock);
  return happens_within(calls_have_ended, timeout_ns);
}

bool barrier_seal(int64_t settle_ns, int64_t timeout_ns) {
  is_sealed = true;
  barrier_close(settle_ns);
  return barrier_wait_for_calls(timeout_ns);
}

void barrier_open(void) {
  if (is_sealed && !is_keeper) return;  // its keeper is still at work
  is_keeper = is_sealed = false;
  closed_until_ns = 0;
  happens_within(threads_have_left, SECOND);  // none may return into the CUPTI of a later attach
}

void barrier_after_fork(void) {
  pthread_mutex_init(&lock, NULL);
  closed_until_ns = held_threads = is_sealed = 0;
}
