// CUPTI's floor: a tool that enables what the agent enables, and throws the records away.
#include <cupti.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 4 << 20 };

static void lend(uint8_t **buffer, size_t *size, size_t *most_records) {
  *buffer = calloc(1, *size = BUFFER_BYTES);
  *most_records = 0;
}

static void discard(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
  free(buffer);
}

int InitializeInjection(void) {
#define KIND(name) CUPTI_ACTIVITY_KIND_##name
  const CUpti_ActivityKind kinds[] = {
      KIND(DEVICE), KIND(CONTEXT),     KIND(INTERNAL_LAUNCH_API), KIND(CONCURRENT_KERNEL),
      KIND(MEMCPY), KIND(MEMCPY2),     KIND(MEMSET),              KIND(MEMORY2),
      KIND(NAME),   KIND(MEMORY_POOL), KIND(OVERHEAD),            KIND(MARKER),
      KIND(MARKER_DATA)};
  cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &(size_t){1}, &(uint8_t){1});
  cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  cuptiActivityRegisterCallbacks(lend, discard);
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) cuptiActivityEnable(kinds[i]);
  if (getenv("DISCARD_SYNCS")) cuptiActivityEnable(KIND(SYNCHRONIZATION));
  // The only calls of the benchmark's loop that the agent records.
  cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 1);
  cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, 1);
  cuptiActivityEnableDriverApi(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, 1);
  return 1;
}
