// Turn recording on and off, and attach and detach CUPTI.
#include "core/session.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "core/hang.h"
#include "counters/counters.h"
#include "cupti/activity.h"
#include "cupti/barrier.h"
#include "cupti/buffers.h"
#include "cupti/callbacks.h"
#include "cupti/calls.h"
#include "cupti/open_calls.h"
#include "options.h"
#include "pc_sampling/pc_sampling.h"
#include "spool/chunk.h"
#include "spool/markers.h"
#include "spool/notes.h"
#include "spool/spool.h"
#include "stacks/stacks.h"
#include "util/system.h"

// A trigger that comes again within this time finds CUPTI still there.
#define LINGER (1 * PATIENCE)
#define DRAIN_LIMIT (30 * PATIENCE)
#define BRIEF_WAIT (2 * PATIENCE)
#define DISK_LIMIT (60 * PATIENCE)
#define FLUSH_WAIT (100 * MILLISECOND)
#define SETTLE_BEFORE_DETACHING (20 * MILLISECOND)
#define LONG_CALL "Another thread stayed in a CUDA call for 2 s."

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum { CLOSED, IDLE, RECORDING, DRAINING } state;
static atomic_int_fast64_t recording_since_ns;
static atomic_int_fast64_t first_work_ns;  // when the first call that starts GPU work returned
static atomic_bool is_deferred;
static bool lost_sight_of_a_call;  // it may still be open in the next session
static struct Session {
  uint32_t window;
  bool uses_cuda, cupti_failed, attached_early;
  bool has_buffers;  // CUPTI may hold records
  int64_t stopped_ns;
} session;

// False if the markers could not be had (markers.h).
static bool write_all(void) {
  buffers_write();
  bool has_markers = markers_write();
  counters_write();
  stacks_write();
  Losses losses = chunk_take_losses();
  diagnose("dropped_records", losses.out_of_memory, "The agent ran out of memory.");
  diagnose("dropped_records", losses.out_of_room, RECORDS_CAME_TOO_FAST);
  notes_write();
  return has_markers;
}

static void open_spool(uint32_t window) {
  session.window = window;
  spool_create(window);
  notes_begin_spool();
  stacks_begin_spool();
  pc_sampling_begin_spool();
  if (session.uses_cuda) spool_set_flag(SPOOL_USED_CUDA);
}

bool session_open(uint32_t window) {
  pthread_mutex_lock(&lock);
  session = (struct Session){0};
  notes_describe_process();
  open_spool(window);
  spool_wait(BRIEF_WAIT);
  int error = spool_error();
  if (error) spool_close();
  else state = IDLE;
  pthread_mutex_unlock(&lock);
  errno = error;
  return !error;
}

static void give_up_cupti(void) {
  session.cupti_failed = true;
  callbacks_unsubscribe();
  spool_set_flag(SPOOL_CUPTI_FAILED);
}

static const char *known_reason_to_stay(void) {
  if (options()->stay_attached) return "That was asked for.";
  // CUPTI then crashes a later launch, if recording stopped in the midst of one.
  if (session.attached_early) return "Detaching is unsafe when recording began before CUDA.";
  if (options()->trigger == TRIGGER_CUDA && !options()->once)
    return "It waits for the next cudaProfilerStart; --once lets it go.";
  // A graph that CUPTI has traced faults on the GPU once CUPTI has gone (12.9, 13.0 and 13.5).
  if (callbacks_saw_graph()) return "The program uses CUDA graphs, which detaching would crash.";
  if (lost_sight_of_a_call) return "A CUDA call that outlasted an earlier profile may be open.";
  return NULL;
}

static void use_barrier(enum barrier_calls calls) {
  bool is_needed = !known_reason_to_stay() || options()->pc_sampling;  // to end sampling
  callbacks_use_barrier(is_needed ? calls : BARRIER_NO_CALLS);
}

static void wait_for_work(int64_t timeout_ns) {
  int64_t deadline = steady_ns() + timeout_ns;
  for (int64_t pause = MILLISECOND / 10; session.has_buffers; pause += pause / 4) {
    if ((buffers_flush(deadline - steady_ns()) && !buffers_held(0)) || steady_ns() >= deadline)
      break;
    sleep_ns(pause < 20 * MILLISECOND ? pause : 20 * MILLISECOND);
  }
}

static void note_first_work(const Call *call) {
  if (!call->is_entering && !first_work_ns) first_work_ns = steady_ns();
}

// Work that is in flight when its context ends would never get its times.
static void collect_before_context_ends(const Call *call) {
  if (!call->is_entering) return;
  if (state == RECORDING && lock_within(&lock, BRIEF_WAIT)) {
    wait_for_work(BRIEF_WAIT);
    pthread_mutex_unlock(&lock);
  }
  counters_release();
}

static void record_gpu(bool is_late) {
  session.attached_early |= !is_late;
  if (!callbacks_subscribe()) return give_up_cupti();
  use_barrier(BARRIER_CALLS_THAT_WAIT);
  // Threads are held only for the first enabling, which adds the hooks, and only if CUPTI will be
  // detached later: a hook that a thread raced with does no harm before that.
  bool uses_barrier = !session.has_buffers && !known_reason_to_stay();
  if (!activity_enable(is_late, uses_barrier)) return give_up_cupti();
  session.has_buffers = true;
  counters_start(is_late);
  pc_sampling_start(is_late);
  if (options()->hang_ns) hang_begin_watching();
  callbacks_watch(WATCHER_CONTEXT_END, CALL_ENDS_CONTEXT, collect_before_context_ends);
  if (options()->duration_ns && !first_work_ns)
    callbacks_watch(WATCHER_FIRST_WORK, CALL_STARTS_WORK, note_first_work);
  stacks_start();
  spool_set_flag(SPOOL_RECORDED_GPU);
  recording_since_ns = steady_ns();
}

bool session_use_cuda(bool is_late) {
  pthread_mutex_lock(&lock);
  if (state != CLOSED && !session.uses_cuda) {
    session.uses_cuda = true;
    spool_set_flag(SPOOL_USED_CUDA);
    // A timed recording attaches a moment later, while the context is made, so that it may detach.
    is_deferred = state == RECORDING && !is_late && options()->duration_ns;
    if (state == RECORDING && !is_deferred) record_gpu(is_late);
    // Subscribing costs nothing until a kind is enabled, and shows at once what would fail later.
    else if (!callbacks_subscribe()) give_up_cupti();
    else stacks_prepare();
    notes_write();
  }
  bool usable = !session.cupti_failed;
  pthread_mutex_unlock(&lock);
  spool_wait(BRIEF_WAIT);  // so that even a program that dies at once is known to have used CUDA
  return usable;
}

void session_watch(Watcher watcher, unsigned traits, void (*see)(const Call *)) {
  pthread_mutex_lock(&lock);
  if (state != CLOSED) callbacks_watch(watcher, traits, see);
  pthread_mutex_unlock(&lock);
}

void session_attach_if_deferred(void) {
  if (!atomic_exchange(&is_deferred, false)) return;
  CUresult (*initialize)(unsigned) = driver_function("cuInit");
  if (initialize) initialize(0);  // returns once the program's own call has
  pthread_mutex_lock(&lock);
  if (state == RECORDING && !recording_since_ns && !session.cupti_failed) record_gpu(true);
  pthread_mutex_unlock(&lock);
}

static void stop(bool will_detach) {
  if (state != RECORDING) return;
  markers_enable(false);
  stacks_stop();
  if (recording_since_ns) {
    counters_stop();
    pc_sampling_stop();
    // Before the kernels go, so that a launch that misses the barrier waits for recorded work only.
    if (will_detach) use_barrier(BARRIER_ALL_CALLS);
    activity_disable();
    callbacks_unwatch(WATCHER_FIRST_WORK);
    callbacks_unwatch(WATCHER_OPEN_CALLS);
    callbacks_unwatch(WATCHER_LAUNCH_TRIGGER);
    callbacks_unwatch(WATCHER_CONTEXT_END);
  }
  recording_since_ns = 0;
  session.stopped_ns = steady_ns();
  state = DRAINING;
}

// These two return why CUPTI has to stay, if it has.
static const char *hold_threads(void) {
  if (known_reason_to_stay()) return known_reason_to_stay();
  if (pc_sampling_is_on()) return "PC sampling could not be ended.";
  // First with the barrier open, so that one thread's long wait does not hold up the others.
  if (!barrier_wait_for_calls(BRIEF_WAIT)) return LONG_CALL;
  barrier_close(SETTLE_BEFORE_DETACHING);
  wait_for_work(FLUSH_WAIT);  // a launch that was under way may have added its record late
  return NULL;
}

static const char *try_to_detach(bool has_unfinished_work) {
  if (has_unfinished_work) return "Detaching would wait for GPU work that has not finished.";
  if (!barrier_wait_for_calls(BRIEF_WAIT)) return LONG_CALL;
  if (callbacks_detach()) return NULL;
  return callbacks_saw_graph() ? known_reason_to_stay() : "CUPTI did not let go.";
}

static void finish(bool detach) {
  counters_release();
  // First: with some drivers, a forced flush gives no kernels while sampling is on.
  pc_sampling_release();
  if (session.has_buffers) {
    const char *reason = detach ? hold_threads() : NULL;
    uint64_t untimed = buffers_progress().untimed_ops;
    bool was_held_up = !buffers_flush_all();
    bool has_unfinished_work = was_held_up || buffers_progress().untimed_ops > untimed;
    if (detach && !reason) reason = try_to_detach(has_unfinished_work);
    if (reason) use_barrier(BARRIER_CALLS_THAT_WAIT);
    barrier_open();
    if (reason) diagnose("stayed_attached", 1, "%s", reason);
    if (detach && !reason) buffers_release();
    session.has_buffers = false;
  }
  stacks_end_spool();
  pc_sampling_end_spool();
  if (!write_all())
    diagnose("dropped_records", 1, "The program ended inside a range call: its last ranges are "
                                   "missing.");
  notes_write();
  spool_set_complete(true);
  state = IDLE;
}

void session_start(uint32_t window) {
  pthread_mutex_lock(&lock);
  if (state != CLOSED && window != session.window) {
    stop(true);
    if (state == DRAINING) wait_for_work(BRIEF_WAIT), finish(true);
    open_spool(window);
    session.cupti_failed = false;  // another profiler may have left, and each file says why
  }
  if ((state == IDLE || state == DRAINING) && !spool_error()) {
    if (state == IDLE) spool_set_complete(false);
    if (session.uses_cuda && !session.cupti_failed) record_gpu(true);
    markers_enable(true);
    state = RECORDING;
  }
  pthread_mutex_unlock(&lock);
}

void session_stop(void) {
  // Checked before locking: a thread that detaches holds the lock, and waits for this call to end.
  if (state != RECORDING) return;
  pthread_mutex_lock(&lock);
  stop(true);
  pthread_mutex_unlock(&lock);
}

static bool has_drained(bool flushed) {
  int64_t waited = steady_ns() - session.stopped_ns;
  bool may_resume = options()->trigger && !options()->once;
  if (!flushed || buffers_held(0)) return waited >= DRAIN_LIMIT;
  if (waited < (may_resume ? LINGER : FLUSH_WAIT)) return false;
  return !pc_sampling_is_on() || barrier_wait_for_calls(FLUSH_WAIT) || waited >= DRAIN_LIMIT;
}

void session_tick(void) {
  pthread_mutex_lock(&lock);
  if (state == RECORDING || state == DRAINING) {
    if (first_work_ns) callbacks_unwatch(WATCHER_FIRST_WORK);
    bool flushed = !session.has_buffers || buffers_flush(FLUSH_WAIT);
    if (flushed) pc_sampling_collect();
    write_all();
    if (recording_since_ns && options()->hang_ns && hang_check(options()->hang_ns)) {
      write_all();
      spool_set_flag(SPOOL_HUNG);
    }
    if (spool_error()) stop(true);
    if (state == DRAINING && has_drained(flushed)) finish(true);
  }
  pthread_mutex_unlock(&lock);
}

void session_flush(void) {
  pthread_mutex_lock(&lock);
  if (session.has_buffers) buffers_flush(BRIEF_WAIT);
  write_all();
  pthread_mutex_unlock(&lock);
  spool_wait(DISK_LIMIT);
}

void session_close(int64_t timeout_ns, bool detach) {
  if (state == CLOSED) return;
  if (detach) pthread_mutex_lock(&lock);
  else if (!lock_within(&lock, 2 * BRIEF_WAIT)) return;
  if (recording_since_ns && options()->hang_ns) open_calls_note();
  // If a flush is blocked, disabling CUPTI would block too. An exiting process can skip it.
  if (recording_since_ns && !detach && !buffers_flush(BRIEF_WAIT / 4)) recording_since_ns = 0;
  stop(detach);
  if (state == DRAINING) wait_for_work(timeout_ns), finish(detach);
  if (detach && callbacks_are_subscribed()) lost_sight_of_a_call |= !barrier_wait_for_calls(0);
  if (detach) callbacks_unsubscribe();
  notes_write();
  spool_close();
  state = CLOSED;
  pthread_mutex_unlock(&lock);
  spool_wait(detach ? DISK_LIMIT : EXIT_LIMIT);
}

// A duration counts from the first GPU work: starting CUDA can take seconds, and detaching in the
// midst of that is unsafe.
int64_t session_recording_since(void) {
  int64_t since = recording_since_ns, first_call = first_work_ns;
  return !since || !first_call ? 0 : since > first_call ? since : first_call;
}

int gputrace_is_recording(void) { return state == RECORDING; }

// Only CUPTI knows a stream's id, and asking it while it is detached would attach it.
void session_name_stream(void *stream, const char *name) {
  CUresult (*get_context)(CUstream, CUcontext *) = driver_function("cuStreamGetCtx");
  CUcontext context = NULL;
  uint32_t device, context_id, stream_id;
  if (state == CLOSED || !get_context || get_context(stream, &context)) return;
  if (!lock_within(&lock, BRIEF_WAIT)) return;
  if (callbacks_are_subscribed() && !cupti.GetStreamIdEx(context, stream, 0, &stream_id) &&
      !cupti.GetContextId(context, &context_id) && !cupti.GetDeviceId(context, &device)) {
    Text note = note_begin("stream");
    text_print(&note, ",\"key\":\"stream %u\",\"device\":%u,\"context\":%u,\"stream\":%u",
               stream_id, device, context_id, stream_id);
    text_append_member(&note, "name", name);
    note_define(&note);
  }
  pthread_mutex_unlock(&lock);
}

void session_after_fork(void) {
  pthread_mutex_init(&lock, NULL);
  state = CLOSED;
  recording_since_ns = 0;
}
