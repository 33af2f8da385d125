// CUPTI's one subscription, and the calls that the agent is told about as they happen.
#pragma once
#include "cupti_library.h"

bool callbacks_subscribe(void);
bool callbacks_are_subscribed(void);
// Starts or stops being told about the calls that have one of `traits` (calls.h).
void callbacks_watch(unsigned traits, bool watched);
void callbacks_watch_driver_call(CUpti_CallbackId id);
void callbacks_unsubscribe(void);
// Takes CUPTI out of the process, subscription included, once the GPU has finished its work.
bool callbacks_detach(void);
