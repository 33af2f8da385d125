// Ranges and marks, from NVTX or from the exported functions.
#pragma once
#include <stdbool.h>

#include "gputrace.h"

void markers_enable(bool enabled);
bool markers_are_enabled(void);
// Adds a payload to a range that has started.
void markers_add_data(uint64_t range, const struct gputrace_marker *data);
void markers_write(void);
void markers_after_fork(void);
