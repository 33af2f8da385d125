// Decide which contexts are sampled, and when their samples are read.
//
// CUPTI's sampling calls have been reported to deadlock with its flush. So they are made only on
// the flush thread, or by a thread that has taken its turn (flusher.h). That also guards samplers.
#include "pc_sampling/pc_sampling.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "counters/kernel_filter.h"
#include "cupti/activity.h"
#include "cupti/barrier.h"
#include "cupti/callbacks.h"
#include "cupti/calls.h"
#include "cupti/flusher.h"
#include "options.h"
#include "pc_sampling/cubins.h"
#include "pc_sampling/launches.h"
#include "pc_sampling/sampler.h"
#include "pc_sampling/totals.h"
#include "spool/notes.h"
#include "util/system.h"

enum { MOST_CONTEXTS = 64, TICKS_BETWEEN_WRITES = 25 };
#define BRIEF_WAIT (2 * PATIENCE)
#define LAST_READ_LIMIT (4 * PATIENCE)
#define SETTLE_BEFORE_CLOSING (20 * MILLISECOND)
#define READ_LIMIT (100 * MILLISECOND)
#define FOR_EACH_SLOT(slot) for (Slot *slot = slots; slot < slots + MOST_CONTEXTS; slot++)

// A context that has been tried. Each launch looks here, without a lock.
typedef struct {
  _Atomic(CUcontext) context;
  _Atomic(PcSampler *) sampler;  // NULL if it is not sampled
  atomic_bool awaits_launch;     // the first one bears the rest of the start-up
} Slot;

static Slot slots[MOST_CONTEXTS];
static atomic_bool is_active, saw_unload;
static bool is_used;  // since the last release
static __thread bool is_opening;  // so the CUDA calls of this thread are CUPTI's own

static __thread struct SlowCall {
  CUpti_CallbackDomain domain;
  uint32_t correlation_id;
  int64_t start_ns;
} slow_call;

static Slot *slot_of(CUcontext context) {
  FOR_EACH_SLOT(slot) if (slot->context == context) return slot;
  return NULL;
}

static void note_stretch(Text note, int64_t start_ns) {
  text_print(&note, ",\"start_ns\":%" PRId64 ",\"end_ns\":%" PRId64, start_ns, unix_ns());
  note_emit(&note);
}

static bool is_device_taken(uint32_t device) {
  FOR_EACH_SLOT(slot)
    if (slot->context && slot->sampler && pc_sampler_device(slot->sampler) == device) return true;
  return false;
}

static void see_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource);

static PcSampler *open_sampler(CUcontext context) {
  uint32_t device;
  if (cupti.GetDeviceId(context, &device)) return NULL;
  if (is_device_taken(device)) {
    diagnose("pc_samples_lost", 1, "Only the first context of device %u is sampled.", device);
    return NULL;
  }
  int64_t start_ns = unix_ns();
  is_opening = true;
  PcSampler *sampler = pc_sampler_open(context, device);
  is_opening = false;
  // No sooner: CUPTI takes a module that it has told of while sampling was off for the driver's own.
  callbacks_watch_modules(see_resource);
  activity_keep_kernels();
  Text note = note_begin("overhead");
  text_print(&note, ",\"name\":\"PC sampling start-up\",\"thread\":%u", thread_id());
  note_stretch(note, start_ns);
  return sampler;
}

// NULL if the context has to be tried again later.
static Slot *try_context(CUcontext context) {
  if (!flusher_take_turn(BRIEF_WAIT)) return NULL;
  Slot *found = slot_of(context);
  FOR_EACH_SLOT(slot) {
    if (found || !is_active || slot->context || slot->sampler) continue;
    slot->sampler = open_sampler(context);
    slot->awaits_launch = slot->sampler != NULL;
    slot->context = context;
    found = slot;
  }
  flusher_end_turn();
  return found;
}

static void close_sampler(Slot *slot) {
  if (slot->sampler) pc_sampler_close(slot->sampler, LAST_READ_LIMIT / 2);
  slot->sampler = NULL;
}

static void read_all(void) {
  FOR_EACH_SLOT(slot)
    if (slot->context && slot->sampler && !slot->awaits_launch)
      pc_sampler_read(slot->sampler, READ_LIMIT);
}

static void read_and_save(void) {
  static unsigned ticks;
  read_all();
  if (++ticks % TICKS_BETWEEN_WRITES == 0) totals_write();
}

static void close_all(void) {
  FOR_EACH_SLOT(slot) {
    if (slot->context) close_sampler(slot);
    slot->context = NULL;
  }
  totals_end();
}

// A `learning` record keeps its step out of the timings. They must not overlap, and those of
// operators and native frames cover the first launches anyway.
static void end_slow_call(void) {
  if (!options()->operators && options()->stacks != STACKS_NATIVE)
    note_stretch(note_begin("learning"), slow_call.start_ns);
  slow_call = (struct SlowCall){0};
}

static void see_call(const Call *call) {
  if (!is_active || is_opening) return;
  bool is_captured = launches_see(call);
  CUcontext context = call->data->context;
  if (!call->is_entering) {
    if (slow_call.start_ns && slow_call.domain == call->domain &&
        slow_call.correlation_id == call->data->correlationId)
      end_slow_call();
    return;
  }
  if (slow_call.domain == call->domain) slow_call.start_ns = 0;  // its end went unseen
  if (!context || is_captured) return;  // enabling may wait for the GPU, which breaks a capture
  Slot *slot = slot_of(context);
  if (slot && !slot->awaits_launch) return;
  int64_t start_ns = unix_ns();
  bool is_new = !slot, launches = call->traits & CALL_LAUNCHES;
  if (is_new && !(slot = try_context(context))) return;
  if (!slot->sampler || !(is_new || launches)) return;
  if (launches) slot->awaits_launch = false;
  slow_call = (struct SlowCall){call->domain, call->data->correlationId, start_ns};
}

static void end_context(CUcontext context) {
  Slot *slot = context ? slot_of(context) : NULL;
  if (!slot) return;
  bool has_turn = flusher_take_turn(BRIEF_WAIT);
  if (has_turn && slot->context == context) close_sampler(slot);
  // Otherwise its sampler stays in the slot for good, as CUPTI may still write to it.
  else if (slot->sampler) diagnose("pc_samples_lost", 1, "A context ended before its last read.");
  atomic_compare_exchange_strong(&slot->context, &context, NULL);
  if (has_turn) totals_write(), flusher_end_turn();
}

static void see_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) return end_context(resource->context);
  bool is_loaded = id == CUPTI_CBID_RESOURCE_MODULE_LOADED;
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) saw_unload = true;
  else cubins_save(resource->context, resource->resourceDescriptor, is_loaded);
  // The new module may have the addresses of an old one, so CUPTI asks for a read here.
  if (is_loaded && atomic_exchange(&saw_unload, false) && pc_sampling_is_on() &&
      flusher_take_turn(2 * READ_LIMIT)) {
    read_all();
    flusher_end_turn();
  }
}

void pc_sampling_start(bool is_late) {
  if (!options()->pc_sampling || !pc_sampler_load()) return;
  if (!is_used && !kernel_filter_load()) return;
  is_used = is_active = true;
  launches_start();
  CUresult (*get_context)(CUcontext *) = driver_function("cuCtxGetCurrent");
  CUcontext context = NULL;
  if (is_late && get_context && !get_context(&context) && context) try_context(context);
  callbacks_watch(WATCHER_PC_SAMPLING, CALL_MAY_BE_MEASURED, see_call);
}

void pc_sampling_stop(void) {
  if (!atomic_exchange(&is_active, false)) return;
  callbacks_unwatch(WATCHER_PC_SAMPLING);
  // A launch that is enabling a context would switch kernel records on again.
  if (flusher_take_turn(BRIEF_WAIT)) flusher_end_turn();
}

void pc_sampling_collect(void) {
  if (is_used) flusher_do(read_and_save, 0);
}

// CUPTI deadlocks if sampling ends while another thread calls CUDA.
static void close_all_alone(void) {
  if (!pc_sampling_is_on() || barrier_seal(SETTLE_BEFORE_CLOSING, BRIEF_WAIT)) close_all();
  barrier_open();
}

static void read_and_write(void) { read_all(), totals_write(); }

void pc_sampling_release(void) {
  if (!is_used) return;
  is_active = false;
  const char *hindrance = "CUPTI was held up, and did not give the last ones.";
  // If the flush thread is blocked in CUPTI, changing the callbacks would block too.
  if (flusher_do(read_and_write, LAST_READ_LIMIT)) {
    if (pc_sampling_is_on()) callbacks_use_barrier(BARRIER_ALL_CALLS);
    // First with the barrier open, so that one thread's long wait does not hold up the others.
    if (pc_sampling_is_on() && !barrier_wait_for_calls(BRIEF_WAIT))
      hindrance = "A thread stayed in a CUDA call, so the last ones could not be read.";
    else is_used = !flusher_do(close_all_alone, LAST_READ_LIMIT) || pc_sampling_is_on();
  }
  diagnose("pc_samples_lost", is_used, "%s", hindrance);
  if (!is_used) callbacks_watch_modules(NULL);
}

bool pc_sampling_is_on(void) {
  FOR_EACH_SLOT(slot) if (slot->context && slot->sampler) return true;
  return false;
}

void pc_sampling_begin_spool(void) {
  if (options()->pc_sampling) cubins_forget();
}

void pc_sampling_end_spool(void) {
  if (options()->pc_sampling) launches_check();
}

void pc_sampling_after_fork(void) {
  FOR_EACH_SLOT(slot) slot->context = NULL;  // their samplers are the parent's
  is_active = is_used = false;
  cubins_after_fork();
}
