// NVTX's extended payloads, as JSON.
#pragma once
#include "nvtx.h"
#include "text.h"

// Gives `marker` one object with the entries of all payloads, and a name if it lacks one and an
// entry is its message. `name` and `json` hold the text.
void payloads_describe(struct gputrace_marker *marker, const nvtxPayloadData_t *payloads,
                       size_t count, Text *name, Text *json);
// How many payloads could not be read in full since the last call.
uint64_t payloads_take_unread(void);
