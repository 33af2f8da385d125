// Share CUPTI's one subscription among the modules that watch CUDA calls.
#include "cupti/callbacks.h"

#include <stdatomic.h>

#include "cupti/barrier.h"
#include "cupti/calls.h"
#include "util/system.h"

static CUpti_SubscriberHandle subscriber;
static struct Slot {
  atomic_uint traits;
  void (*_Atomic see)(const Call *);
} slots[WATCHERS];
static void (*_Atomic see_node)(CUgraphNode, CUgraphNode);
static void (*_Atomic see_module)(CUpti_CallbackId, const CUpti_ResourceData *);
static const CUpti_CallbackId module_events[] = {
    CUPTI_CBID_RESOURCE_MODULE_LOADED,
    CUPTI_CBID_RESOURCE_MODULE_PROFILED,  // the only word of one that was loaded before CUPTI came
    CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
};
static atomic_uint barrier_traits;
static unsigned enabled_traits;  // of the calls that CUPTI reports
static atomic_bool saw_graph;
static __thread bool wants_to_detach;

static Lane lane_of(unsigned traits) {
  // A query may lose its hook while it is open (activity.c), and then its end is never seen.
  if (traits & CALL_IS_FREQUENT_QUERY) return BARRIER_UNCOUNTED;
  return traits & CALL_DRIVER_MAY_WAIT ? BARRIER_WAITS : BARRIER_OTHERS;
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource) {
  for (size_t i = 0; see_module && i < COUNT(module_events); i++)
    if (id == module_events[i]) return see_module(id, resource);
  const CUpti_GraphData *data = resource->resourceDescriptor;
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) see_node(data->node, NULL);
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) see_node(data->node, data->originalNode);
}

static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) return on_resource(id, data);
  Call call = {domain, id, call_traits(domain, id), .data = data};
  if (!call.traits) return;
  call.is_entering = call.data->callbackSite == CUPTI_API_ENTER;
  if (call.traits & CALL_USES_GRAPH) saw_graph = true;
  if (wants_to_detach) {
    if (!call.is_entering && !saw_graph) wants_to_detach = cupti.Finalize() != CUPTI_SUCCESS;
    return;
  }
  bool passes_barrier = call.traits & barrier_traits;
  Lane lane = lane_of(call.traits);
  if (passes_barrier && call.is_entering) barrier_pass(lane, true);
  for (struct Slot *slot = slots; slot < slots + WATCHERS; slot++)
    if (call.traits & slot->traits) slot->see(&call);
  // Last, as CUPTI may be gone when the barrier opens.
  if (passes_barrier && !call.is_entering) barrier_pass(lane, false);
}

static void enable_what_is_wanted(void) {
  unsigned wanted = CALL_USES_GRAPH | barrier_traits;
  for (struct Slot *slot = slots; slot < slots + WATCHERS; slot++) wanted |= slot->traits;
  if (!subscriber || wanted == enabled_traits) return;
  FOR_EACH_CALL(domain, id) {
    bool was = call_traits(domain, id) & enabled_traits, is = call_traits(domain, id) & wanted;
    if (was != is) cupti.EnableCallback(is, subscriber, domain, id);
  }
  enabled_traits = wanted;
}

bool callbacks_subscribe(void) {
  if (subscriber) return true;
  if (!cupti_load()) return false;
  CUpti_SubscriberHandle handle = NULL;
  calls_load();
  if (!cupti_succeeded(cupti.Subscribe(&handle, on_call, NULL), "subscribe")) return false;
  subscriber = handle;
  enable_what_is_wanted();
  return true;
}

bool callbacks_are_subscribed(void) { return subscriber; }

bool callbacks_saw_graph(void) { return saw_graph; }

void callbacks_watch(Watcher watcher, unsigned traits, void (*see)(const Call *)) {
  slots[watcher].see = see;
  slots[watcher].traits = traits;
  enable_what_is_wanted();
}

void callbacks_unwatch(Watcher watcher) {
  slots[watcher].traits = 0;
  enable_what_is_wanted();
}

void callbacks_watch_nodes(void (*see)(CUgraphNode, CUgraphNode)) {
  CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_RESOURCE;
  see_node = see;
  if (!subscriber) return;
  cupti.EnableCallback(1, subscriber, domain, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
  cupti.EnableCallback(1, subscriber, domain, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
}

void callbacks_watch_modules(void (*see)(CUpti_CallbackId, const CUpti_ResourceData *)) {
  if (see) see_module = see;  // it stays, for a callback that is under way
  for (size_t i = 0; subscriber && i < COUNT(module_events); i++)
    cupti.EnableCallback(!!see, subscriber, CUPTI_CB_DOMAIN_RESOURCE, module_events[i]);
}

static void use_lane(Lane lane, unsigned trait, bool is_used) {
  if (is_used == !!(barrier_traits & trait)) return;
  barrier_traits ^= trait;
  enable_what_is_wanted();
  barrier_begin_counting(lane);  // a call that began earlier may be seen at one end only
}

void callbacks_use_barrier(enum barrier_calls calls) {
  use_lane(BARRIER_WAITS, CALL_DRIVER_MAY_WAIT, calls != BARRIER_NO_CALLS);
  use_lane(BARRIER_OTHERS, CALL_DRIVER_OTHER, calls == BARRIER_ALL_CALLS);
}

static void forget_subscription(void) {
  subscriber = NULL;
  barrier_traits = enabled_traits = 0;
  for (struct Slot *slot = slots; slot < slots + WATCHERS; slot++) slot->traits = 0;
}

void callbacks_unsubscribe(void) {
  if (subscriber) cupti.Unsubscribe(subscriber);
  forget_subscription();
}

// cuptiFinalize may only be called on the way out of a CUDA call, so the agent makes one itself.
bool callbacks_detach(void) {
  CUresult (*count_devices)(int *) = driver_function("cuDeviceGetCount");
  if (!count_devices) return false;
  wants_to_detach = true;
  count_devices(&(int){0});
  bool detached = !wants_to_detach;
  wants_to_detach = false;
  if (detached) forget_subscription();
  return detached;
}
