// CUDA's runtime and driver functions: their names, and what they do.
#pragma once
#include "cupti/library.h"

enum call_trait {
  CALL_CHOSEN = 1,  // launches, copies, allocates or waits: recorded by default
  CALL_LAUNCHES = 2,
  CALL_ENDS_CONTEXT = 4,
  CALL_USES_GRAPH = 8,
  CALL_ANY = 16,
  CALL_MAY_BE_MEASURED = 32,  // launches kernels, or begins or ends their capture
  CALL_STARTS_WORK = 64,
  CALL_STARTS_PROFILER = 128,
  CALL_STOPS_PROFILER = 256,
  // Each of the driver's calls has one of these two.
  CALL_DRIVER_MAY_WAIT = 512,
  CALL_DRIVER_OTHER = 1024,
  CALL_IS_FREQUENT_QUERY = 2048,  // changes nothing, and frameworks make it around each launch
  // Chosen, and not the runtime's launch. That has the driver's inside it, which is cheaper to watch.
  CALL_STANDS_FOR_CHOSEN = 4096,
};

void calls_load(void);
const char *call_name(CUpti_CallbackDomain domain, CUpti_CallbackId id);
unsigned call_traits(CUpti_CallbackDomain domain, CUpti_CallbackId id);

enum { CALL_ID_LIMIT = 2048 };
#define FOR_EACH_CALL(domain, id)                                                               \
  for (CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_DRIVER_API;                                \
       domain <= CUPTI_CB_DOMAIN_RUNTIME_API; domain++)                                         \
    for (CUpti_CallbackId id = 1; id < CALL_ID_LIMIT; id++)                                     \
      if (call_traits(domain, id))
