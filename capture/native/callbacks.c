#include "callbacks.h"

#include <stdatomic.h>

#include "calls.h"
#include "counters.h"
#include "gate.h"
#include "hang.h"
#include "session.h"
#include "system.h"
#include "triggers.h"

static CUpti_SubscriberHandle subscriber;
static atomic_uint watched_traits;
static atomic_bool saw_graph;
static atomic_int_fast64_t first_call_ns;
static __thread bool wants_to_detach;

static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *data) {
  const CUpti_CallbackData *call = data;
  unsigned traits = call_traits(domain, id), watched = traits & watched_traits;
  if (!traits) return;
  bool is_entering = call->callbackSite == CUPTI_API_ENTER;
  if (traits & CALL_USES_GRAPH) saw_graph = true;
  if (wants_to_detach) {
    if (!is_entering && !saw_graph) wants_to_detach = cupti.Finalize() != CUPTI_SUCCESS;
    return;
  }
  bool is_gated = watched & (CALL_DRIVER_MAY_WAIT | CALL_DRIVER_OTHER);
  Lane lane = traits & CALL_DRIVER_MAY_WAIT ? GATE_WAITS : GATE_OTHERS;
  if (is_gated && is_entering) gate_pass(lane, true);
  if (watched & CALL_STARTS_WORK && !is_entering && !first_call_ns) first_call_ns = steady_ns();
  if (watched & CALL_CHOSEN) hang_track_call(domain, id, call);
  if (watched & CALL_MAY_BE_MEASURED) counters_see_call(domain, id, call);
  if (watched & CALL_LAUNCHES) triggers_count_launch(is_entering);
  if (watched & CALL_ENDS_CONTEXT && is_entering) session_drain(), counters_release();
  if (watched & CALL_STARTS_PROFILER && !is_entering) triggers_profiler_call(true);
  if (watched & CALL_STOPS_PROFILER && is_entering) triggers_profiler_call(false);
  // Last, as CUPTI may be gone when the gate opens.
  if (is_gated && !is_entering) gate_pass(lane, false);
}

bool callbacks_subscribe(void) {
  if (subscriber) return true;
  if (!cupti_load()) return false;
  CUpti_SubscriberHandle handle = NULL;
  calls_load();
  if (!cupti_succeeded(cupti.Subscribe(&handle, on_call, NULL), "subscribe")) return false;
  subscriber = handle;
  callbacks_watch(CALL_USES_GRAPH, true);
  return true;
}

bool callbacks_are_subscribed(void) { return subscriber; }

bool callbacks_saw_graph(void) { return saw_graph; }

int64_t callbacks_first_call_ns(void) { return first_call_ns; }

void callbacks_watch(unsigned traits, bool watched) {
  unsigned before = watched_traits, after = watched ? before | traits : before & ~traits;
  watched_traits = after;
  FOR_EACH_CALL(domain, id) {
    bool was = call_traits(domain, id) & before, is = call_traits(domain, id) & after;
    if (was != is) cupti.EnableCallback(is, subscriber, domain, id);
  }
}

static void use_lane(Lane lane, unsigned trait, bool is_used) {
  if (is_used == !!(watched_traits & trait)) return;
  callbacks_watch(trait, is_used);
  gate_begin_counting(lane);  // a call that began earlier may be seen at one end only
}

void callbacks_use_gate(enum gated_calls calls) {
  use_lane(GATE_WAITS, CALL_DRIVER_MAY_WAIT, calls != GATE_NO_CALLS);
  use_lane(GATE_OTHERS, CALL_DRIVER_OTHER, calls == GATE_ALL_CALLS);
}

void callbacks_unsubscribe(void) {
  if (subscriber) cupti.Unsubscribe(subscriber);
  subscriber = NULL;
  watched_traits = 0;
}

// cuptiFinalize may only be called on the way out of a CUDA call, so the agent makes one itself.
bool callbacks_detach(void) {
  CUresult (*count_devices)(int *) = driver_function("cuDeviceGetCount");
  if (!count_devices) return false;
  wants_to_detach = true;
  count_devices(&(int){0});
  bool detached = !wants_to_detach;
  wants_to_detach = false;
  if (detached) subscriber = NULL, watched_traits = 0;
  return detached;
}
