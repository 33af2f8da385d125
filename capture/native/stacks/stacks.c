// Record where in the program each CUDA call is made.
#include "stacks/stacks.h"

#include <errno.h>

#include "cupti/callbacks.h"
#include "cupti/calls.h"
#include "options.h"
#include "python/interpreter.h"
#include "spool/notes.h"
#include "stacks/backward.h"
#include "stacks/errands.h"
#include "stacks/folders.h"
#include "stacks/graphs.h"
#include "stacks/learning.h"
#include "stacks/modules.h"
#include "stacks/native.h"
#include "stacks/operators.h"
#include "stacks/output.h"
#include "stacks/sampler.h"
#include "stacks/tree.h"
#include "util/map.h"

static struct {
  bool is_prepared, was_started;
} spool;
static bool has_seen_work;  // with the lock of output.h
static _Atomic uint64_t starts;  // correlation ids begin again when CUPTI has been detached

static bool learns(void) { return options()->operators || options()->stacks == STACKS_NATIVE; }

static bool is_wanted(void) {
  return options()->stacks == STACKS_NATIVE || (options()->stacks && python_is_found());
}

// The first stack is read through the kernel too, in case this build's layout is not the usual.
static void walk_own_frames(Walk *walk, uintptr_t state) {
  static bool is_layout_proven;
  bool is_direct = errands_keep_frames_alive() && (is_layout_proven || !memory_kernel_can_read());
  if (!frames_walk(walk, state, is_direct ? DIRECTLY : THROUGH_KERNEL) && python_thread_state())
    output_count_loss(LOSS_UNREADABLE);
  if (walk->count && walk->is_cut) output_count_loss(LOSS_TOO_DEEP);
  is_layout_proven |= walk->count;
}

static Site python_site(void) {
  static Walk walk;
  if (!python_is_found()) return (Site){0};
  uintptr_t state = python_thread_state();
  walk.count = 0;
  if (state) walk_own_frames(&walk, state);
  uint32_t caller = backward_caller(state, &walk);
  Site site = {tree_add_walk(caller, &walk), 0, caller != 0};
  if (!walk.count) return site;
  if (!site.stack_id) output_count_loss(LOSS_UNREADABLE);
  site.module_id = modules_innermost(threads_note_call(state), &walk);
  return site;
}

// With the lock, which it lets go for a moment.
static bool add_native_frames(Site *site) {
  if (options()->stacks != STACKS_NATIVE || !learning_is_on()) return true;
  NativeStack native;
  stacks_unlock();
  native_unwind(&native);
  if (!stacks_lock()) return false;
  site->stack_id = native_add(site->stack_id, &native);
  return true;
}

static void learn_from(const Call *call, Site site) {
  bool is_graph = call->traits & CALL_USES_GRAPH;
  uint64_t launch = hash_with(hash_with(call->id, site.stack_id), site.module_id);
  const char *kernel = call->traits & CALL_LAUNCHES && !is_graph ? call->data->symbolName : NULL;
  for (size_t left = kernel ? strlen(kernel) : 0; left >= 8; left -= 8)
    launch = hash_with(launch, word_at(kernel, left - 8));
  for (size_t i = 0; kernel && i < 8 && kernel[i]; i++) launch = hash_with(launch, kernel[i]);
  learning_see_launch(launch, is_graph);
  has_seen_work = true;
}

static void record_call(const Call *call) {
  if (!stacks_lock()) return;
  CallRecord record = {call->data->correlationId, python_site()};
  if (learns() && call->traits & CALL_STARTS_WORK && output_is_enabled())
    learn_from(call, record.site);
  if (!add_native_frames(&record.site)) return;
  if (record.site.stack_id && output_is_enabled()) {
    tree_write(record.site.stack_id);
    modules_note_use(record.site.module_id);
    output_add(SECTION_CALL_SITES, &record, sizeof record);
  }
  stacks_unlock();
}

static void see_call(const Call *call) {
  // The driver's call inside the runtime's has the same id.
  static __thread uint64_t last_id;
  uint64_t id = starts << 32 | call->data->correlationId;
  if (!call->is_entering || id == last_id) return;
  last_id = id;
  int programs_errno = errno;
  record_call(call);
  errands_request();
  errno = programs_errno;
}

static void see_node(CUgraphNode node, CUgraphNode original) {
  uint64_t id, original_id;
  if (cupti.GetGraphNodeId(node, &id) || (original && cupti.GetGraphNodeId(original, &original_id)))
    return;
  if (!stacks_lock()) return;
  if (original) {
    graphs_note_clone(id, original_id);
  } else {
    Site site = python_site();
    if (!add_native_frames(&site)) return;
    graphs_note_node(id, site);
  }
  stacks_unlock();
  errands_request();
}

void stacks_prepare(void) {
  if (!options()->stacks) return;
  if (!spool.is_prepared) python_find();
  spool.is_prepared = true;
  if (!is_wanted()) return;
  if (cupti.GetGraphNodeId && options()->graphs == GRAPHS_NODES) callbacks_watch_nodes(see_node);
  uintptr_t state = python_thread_state();
  if (state && stacks_lock()) threads_note_call(state), stacks_unlock();
  errands_request();
}

void stacks_begin_spool(void) {
  spool.is_prepared = spool.was_started = false;
  if (stacks_lock()) output_begin_spool(), stacks_unlock();
}

void stacks_start(void) {
  stacks_prepare();
  if (!is_wanted() || !stacks_lock()) return;
  output_enable(true);
  starts++;
  if (learns()) learning_start();
  stacks_unlock();
  // Seen from the driver, a native stack would end in the runtime's own frames.
  bool is_native = options()->stacks == STACKS_NATIVE;
  callbacks_watch(WATCHER_STACKS, is_native ? CALL_CHOSEN : CALL_STANDS_FOR_CHOSEN, see_call);
  if (python_is_found() && memory_kernel_can_read()) sampler_start();
  else if (python_is_found() && !spool.was_started)
    diagnose("stacks_incomplete", 1,
             "This sandbox forbids process_vm_readv, which samples and the backward pass need.");
  spool.was_started = true;
  errands_request();
}

static void write_definitions(void) {
  if (!output_is_enabled()) return;
  graphs_write();
  modules_write();
  folders_write();
}

void stacks_stop(void) {
  if (!output_is_enabled()) return;
  callbacks_unwatch(WATCHER_STACKS);
  sampler_stop();
  bool has_lock = stacks_lock();
  if (has_lock) learning_stop(), write_definitions();
  output_enable(false);
  if (has_lock) stacks_unlock();
  errands_request();
}

void stacks_write(void) {
  if (!spool.was_started) return;
  if (stacks_lock()) write_definitions(), output_write(), stacks_unlock();
  output_report_losses();
}

void stacks_end_spool(void) {
  if (!spool.was_started || !options()->operators || !stacks_lock()) return;
  if (has_seen_work) operators_check();
  has_seen_work = false;
  stacks_unlock();
}

void stacks_after_fork(void) {
  spool.was_started = false;
  output_after_fork();
  threads_after_fork();
  sampler_after_fork();
  operators_want(false, true);
}

// A backward kernel gets its line and module from the forward operator, which may launch nothing.
bool stacks_begin_operator(const char *name) {
  if (!is_operator(name)) return false;
  Site site = {0};
  if (operator_has_sequence(name) && stacks_lock()) site = python_site(), stacks_unlock();
  operators_begin(name, site);
  return true;
}

void stacks_end_operator(void) {
  operators_end();
  errands_request();
}
