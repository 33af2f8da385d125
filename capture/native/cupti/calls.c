// The names of CUDA's functions, and what each does.
#include "cupti/calls.h"

#include <string.h>

#include "util/system.h"

static const struct {
  const char *part;
  unsigned traits;
} parts[] = {
    {"Launch", CALL_CHOSEN | CALL_STARTS_WORK},
    {"Memcpy", CALL_CHOSEN | CALL_STARTS_WORK},
    {"Memset", CALL_CHOSEN | CALL_STARTS_WORK},
    {"MemPrefetch", CALL_CHOSEN},
    {"Synchronize", CALL_CHOSEN},
    {"Wait", CALL_CHOSEN},
    {"EventRecord", CALL_CHOSEN},
    {"Malloc", CALL_CHOSEN},
    {"MemAlloc", CALL_CHOSEN},
    {"HostAlloc", CALL_CHOSEN},
    {"HostRegister", CALL_CHOSEN},
    {"HostUnregister", CALL_CHOSEN},
    {"Free", CALL_CHOSEN},
    {"cuMemCreate", CALL_CHOSEN},
    {"cuMemRelease", CALL_CHOSEN},
    {"cuMemMap", CALL_CHOSEN},
    {"cuMemUnmap", CALL_CHOSEN},
    {"cuArray3DCreate", CALL_CHOSEN},
    {"cuArrayCreate", CALL_CHOSEN},
    {"cuArrayDestroy", CALL_CHOSEN},
    {"MemPoolCreate", CALL_CHOSEN},
    {"MemPoolDestroy", CALL_CHOSEN},
    {"MemPoolTrim", CALL_CHOSEN},
    {"GraphInstantiate", CALL_CHOSEN | CALL_USES_GRAPH},
    {"BeginCapture", CALL_USES_GRAPH},
    {"GraphUpload", CALL_CHOSEN},
    {"GraphLaunch", CALL_LAUNCHES | CALL_USES_GRAPH | CALL_MAY_BE_MEASURED},
    {"LaunchKernel", CALL_LAUNCHES | CALL_MAY_BE_MEASURED},
    {"LaunchCooperativeKernel", CALL_LAUNCHES | CALL_MAY_BE_MEASURED},
    {"StreamBeginCapture", CALL_MAY_BE_MEASURED},
    {"StreamEndCapture", CALL_MAY_BE_MEASURED},
    {"cudaDeviceReset", CALL_ENDS_CONTEXT},
    {"cuCtxDestroy", CALL_ENDS_CONTEXT},
    {"cuDevicePrimaryCtxReset", CALL_ENDS_CONTEXT},
    {"cuProfilerStart", CALL_STARTS_PROFILER},
    {"cuProfilerStop", CALL_STOPS_PROFILER},
    {"GetDevice", CALL_IS_FREQUENT_QUERY},
    {"LastError", CALL_IS_FREQUENT_QUERY},
    {"CtxGetCurrent", CALL_IS_FREQUENT_QUERY},
    {"PrimaryCtxGetState", CALL_IS_FREQUENT_QUERY},
    {"IsCapturing", CALL_IS_FREQUENT_QUERY},
    {"GetCaptureInfo", CALL_IS_FREQUENT_QUERY},
    {"GetAttribute", CALL_IS_FREQUENT_QUERY},
    {"GetErrorString", CALL_IS_FREQUENT_QUERY},
    {"GetVersion", CALL_IS_FREQUENT_QUERY},
    {"GetLimit", CALL_IS_FREQUENT_QUERY},
    {"GetName", CALL_IS_FREQUENT_QUERY},
    {"GetKernel", CALL_IS_FREQUENT_QUERY},
    {"KernelGetFunction", CALL_IS_FREQUENT_QUERY},
    {"CallConfiguration", CALL_IS_FREQUENT_QUERY},
    {"Occupancy", CALL_IS_FREQUENT_QUERY},
    {"TensorMapEncode", CALL_IS_FREQUENT_QUERY},
};

static struct {
  const char *name;
  unsigned traits;
} calls[CUPTI_CB_DOMAIN_RUNTIME_API + 1][CALL_ID_LIMIT];

static unsigned traits_of(CUpti_CallbackDomain domain, const char *name) {
  unsigned traits = CALL_ANY;
  for (size_t i = 0; i < COUNT(parts); i++)
    if (strstr(name, parts[i].part)) traits |= parts[i].traits;
  bool is_drivers = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  if (traits & CALL_CHOSEN && (is_drivers || !(traits & CALL_LAUNCHES)))
    traits |= CALL_STANDS_FOR_CHOSEN;
  if (!is_drivers) return traits;
  // A launch can wait too, but only behind work that was recorded.
  bool may_wait = traits & CALL_CHOSEN && !(traits & CALL_LAUNCHES);
  return traits | (may_wait ? CALL_DRIVER_MAY_WAIT : CALL_DRIVER_OTHER);
}

// The names come from the library, which may know calls that its headers here did not.
void calls_load(void) {
  static bool loaded;
  if (loaded) return;
  loaded = true;
  for (int domain = CUPTI_CB_DOMAIN_DRIVER_API; domain <= CUPTI_CB_DOMAIN_RUNTIME_API; domain++)
    for (int id = 1; id < CALL_ID_LIMIT; id++) {
      const char *name = NULL;
      if (cupti.GetCallbackName(domain, id, &name) || !name || !(name = strdup(name))) continue;
      calls[domain][id].name = name;
      calls[domain][id].traits = traits_of(domain, name);
    }
}

const char *call_name(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return call_traits(domain, id) ? calls[domain][id].name : NULL;
}

unsigned call_traits(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return domain < COUNT(calls) && id < CALL_ID_LIMIT ? calls[domain][id].traits : 0;
}
