// CUPTI's one subscription, shared among the modules that watch CUDA calls as they happen.
// Call these with the session's lock held.
#pragma once
#include "cupti/library.h"

// One end of a CUDA call, on the thread that makes it.
typedef struct {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
  unsigned traits;  // calls.h
  bool is_entering;
  const CUpti_CallbackData *data;
} Call;

// Watchers are told of a call in this order.
typedef enum {
  WATCHER_FIRST_WORK,
  WATCHER_OPEN_CALLS,  // before the counters, so that a replay that hangs has an open call
  WATCHER_COUNTERS,
  WATCHER_PC_SAMPLING,
  WATCHER_LAUNCH_TRIGGER,
  WATCHER_CONTEXT_END,
  WATCHER_PROFILER_TRIGGER,
  WATCHER_STACKS,  // after the triggers, so that it sees the launch that starts a recording
  WATCHERS
} Watcher;

bool callbacks_subscribe(void);
bool callbacks_are_subscribed(void);
// From now on, `see` gets the calls that have one of `traits`. A call that is under way when
// watching starts or stops is seen at one end only. Each watched call is a little slower.
void callbacks_watch(Watcher watcher, unsigned traits, void (*see)(const Call *));
void callbacks_unwatch(Watcher watcher);
// From now on, `see` gets each new node of a graph, with the one that it is a clone of, or NULL.
void callbacks_watch_nodes(void (*see)(CUgraphNode node, CUgraphNode original));
// From now on, `see` is told of modules that are loaded, launched from or unloaded, and of contexts
// that end. NULL ends that. The flush thread's turn may stand in for the lock.
void callbacks_watch_modules(void (*see)(CUpti_CallbackId, const CUpti_ResourceData *));
// Whether the program has ever built or launched a graph while CUPTI was attached.
bool callbacks_saw_graph(void);
// Which of the driver's calls pass the barrier (barrier.h).
enum barrier_calls { BARRIER_NO_CALLS, BARRIER_CALLS_THAT_WAIT, BARRIER_ALL_CALLS };
void callbacks_use_barrier(enum barrier_calls calls);
// Ends all watching too.
void callbacks_unsubscribe(void);
// Takes CUPTI out of the process, subscription included, once the GPU has finished its work.
// All calls must pass the barrier, and it must be closed.
bool callbacks_detach(void);
