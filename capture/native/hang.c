#include "hang.h"

#include <inttypes.h>
#include <pthread.h>

#include "buffers.h"
#include "calls.h"
#include "notes.h"
#include "system.h"

// CUPTI makes a call's record only when it returns.
typedef struct {
  uint32_t thread, correlation_id;
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
  int64_t start_ns;
  bool was_noted;
} OpenCall;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static OpenCall open_calls[1024];  // each thread's outermost
static size_t open_count;

typedef struct {
  uint32_t correlation_id;
  int64_t start_ns;
} Copy;
static Copy copies[1 << 17];  // more than a program makes calls between two flushes

static struct {
  uint64_t timed_ops;
  int64_t stalled_since_ns;
  uint64_t flushed_unfinished;  // operations that a false alarm took out of sight
  bool is_recorded;
} watch;

void hang_begin_watching(void) {
  pthread_mutex_lock(&lock);
  open_count = 0;
  pthread_mutex_unlock(&lock);
  watch.stalled_since_ns = unix_ns();
  watch.flushed_unfinished = 0;
  watch.is_recorded = false;
}

static void append_key(Text *note, const OpenCall *call) {
  text_print(note, "\"key\":\"call %u %" PRId64 "\"", call->thread, call->start_ns);
}

static void withdraw(const OpenCall *call) {
  Text note = {0};
  text_print(&note, "{");
  append_key(&note, call);
  note_emit(&note);
}

// A copy to the host waits for its stream while it holds CUPTI up, and what finished meanwhile
// would look hung. Waiting for that stream beforehand comes to the same, and holds nothing up.
static void wait_before_copy(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const CUpti_CallbackData *call) {
  const cudaMemcpy_v3020_params *copy = call->functionParams;
  bool copies_to_host = domain == CUPTI_CB_DOMAIN_RUNTIME_API &&
                        id == CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020 && copy->count &&
                        copy->kind == cudaMemcpyDeviceToHost;
  CUresult (*wait)(CUstream) = copies_to_host ? driver_function("cuStreamSynchronize") : NULL;
  if (!wait) return;
  pthread_mutex_lock(&lock);
  copies[call->correlationId % COUNT(copies)] = (Copy){call->correlationId, unix_ns()};
  pthread_mutex_unlock(&lock);
  wait(CU_STREAM_LEGACY);
}

void hang_restore_start(CUpti_ActivityAPI *record) {
  if (record->kind != CUPTI_ACTIVITY_KIND_RUNTIME ||
      record->cbid != CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020)
    return;
  pthread_mutex_lock(&lock);
  Copy *copy = &copies[record->correlationId % COUNT(copies)];
  if (copy->correlation_id == record->correlationId) {
    record->start = copy->start_ns;
    copy->correlation_id = 0;
  }
  pthread_mutex_unlock(&lock);
}

void hang_track_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const CUpti_CallbackData *call) {
  uint32_t thread = thread_id();
  pthread_mutex_lock(&lock);
  OpenCall *open = open_calls, *end = open_calls + open_count;
  while (open < end && open->thread != thread) open++;
  if (call->callbackSite == CUPTI_API_ENTER) {
    if (open == end && open_count < COUNT(open_calls))
      open_calls[open_count++] =
          (OpenCall){thread, call->correlationId, domain, id, unix_ns(), false};
  } else if (open < end && open->domain == domain && open->id == id) {
    if (open->was_noted) withdraw(open);
    *open = open_calls[--open_count];
  }
  pthread_mutex_unlock(&lock);
  if (call->callbackSite == CUPTI_API_ENTER) wait_before_copy(domain, id, call);
}

void hang_note_blocked_calls(void) {
  pthread_mutex_lock(&lock);
  for (OpenCall *call = open_calls; call < open_calls + open_count; call++) {
    Text note = note_begin("api");
    text_print(&note, ",\"thread\":%u,\"start_ns\":%" PRId64 ",\"correlation_id\":%u,",
               call->thread, call->start_ns, call->correlation_id);
    append_key(&note, call);
    text_append_member(&note, "name", call_name(call->domain, call->id));
    text_append_member(&note, "domain",
                       call->domain == CUPTI_CB_DOMAIN_RUNTIME_API ? "runtime" : "driver");
    note_emit(&note);
    call->was_noted = true;
  }
  pthread_mutex_unlock(&lock);
}

static bool has_call_open_since(int64_t time_ns) {
  bool found = false;
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < open_count; i++) found |= open_calls[i].start_ns <= time_ns;
  pthread_mutex_unlock(&lock);
  return found;
}

bool hang_check(int64_t timeout_ns) {
  int64_t now = unix_ns();
  Progress before = buffers_progress();
  if (before.timed_ops != watch.timed_ops) watch.flushed_unfinished = 0;
  // Once a hang has been recorded, its buffers stay with a CUPTI that is held up.
  if (before.timed_ops != watch.timed_ops) watch.is_recorded = false;
  if (watch.is_recorded) return false;
  bool is_outstanding =
      buffers_held(2) || (watch.flushed_unfinished && has_call_open_since(watch.stalled_since_ns));
  if (before.timed_ops != watch.timed_ops || !is_outstanding) watch.stalled_since_ns = now;
  watch.timed_ops = before.timed_ops;
  if (now - watch.stalled_since_ns < timeout_ns) return false;

  // Only a forced flush shows the unfinished operations, and any that finished behind them.
  bool is_exact = buffers_flush_all();
  Progress after = buffers_progress();
  watch.timed_ops = after.timed_ops;
  watch.flushed_unfinished += after.untimed_ops - before.untimed_ops;
  watch.stalled_since_ns = now;
  if (!watch.flushed_unfinished || now - after.last_end_ns < timeout_ns) return false;
  hang_note_blocked_calls();
  diagnose("hang", 1, "%" PRIu64 " operations were outstanding, and none finished in %g s.",
           watch.flushed_unfinished, (double)timeout_ns / SECOND);
  diagnose("hang_inexact", !is_exact, "%s", "");
  watch.flushed_unfinished = 0;
  watch.is_recorded = !is_exact;
  return true;
}

void hang_after_fork(void) { pthread_mutex_init(&lock, NULL); }
