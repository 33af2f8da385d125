// The agent is NVTX's tool itself, rather than passing it on to CUPTI. So markers keep their exact
// payload types and category names, work before CUDA starts, and outlive CUPTI's detaching.
#pragma once
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include "gputrace.h"

// The handle of a domain or a registered string is its text.
int nvtx_push(const struct gputrace_marker *marker);
// `data`, if there is any, is added to the range that ends.
int nvtx_pop(const char *domain, const struct gputrace_marker *data);
void nvtx_after_fork(void);
