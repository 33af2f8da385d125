// CUPTI's one subscription, and the calls that the agent is told about as they happen.
#pragma once
#include "cupti_library.h"

bool callbacks_subscribe(void);
bool callbacks_are_subscribed(void);
// Whether the program has ever built or launched a graph while CUPTI was attached.
bool callbacks_saw_graph(void);
// When the first watched call that starts GPU work returned, by steady_ns(); 0 before that.
int64_t callbacks_first_call_ns(void);
// Starts or stops being told about the calls that have one of `traits` (calls.h).
void callbacks_watch(unsigned traits, bool watched);
// Starts or stops leading the driver's calls through the gate (gate.h).
void callbacks_use_gate(bool is_used);
void callbacks_unsubscribe(void);
// Takes CUPTI out of the process, subscription included, once the GPU has finished its work.
// The gate must be in use, and closed.
bool callbacks_detach(void);
