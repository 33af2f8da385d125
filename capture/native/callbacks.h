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
// Which of the driver's calls go through the gate (gate.h).
enum gated_calls { GATE_NO_CALLS, GATE_CALLS_THAT_WAIT, GATE_ALL_CALLS };
void callbacks_use_gate(enum gated_calls calls);
void callbacks_unsubscribe(void);
// Takes CUPTI out of the process, subscription included, once the GPU has finished its work.
// All calls must go through the gate, and it must be closed.
bool callbacks_detach(void);
