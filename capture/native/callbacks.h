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
void callbacks_watch_driver_call(CUpti_CallbackId id);
void callbacks_unsubscribe(void);
// Takes CUPTI out of the process, subscription included, once the GPU has finished its work.
bool callbacks_detach(void);
