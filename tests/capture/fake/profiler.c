// The range profiler and PM sampling of the stand-in libcupti, which includes this file.
// As in the real one, metrics share a pass only if they are added together, a replayed kernel is
// never timed, and the first sample reaches back to before the start.
//
// A kernel that takes T ns has T as `gpu__time_duration.sum`. Any other value is T, or for a
// sample 1, times the length of the metric's name.
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

enum { MOST_ENTRIES = 1024 };

typedef struct {
  size_t count;
  struct {
    int64_t start_ns, end_ns, factor;
  } entries[MOST_ENTRIES];
} Data;

struct CUpti_Profiler_Host_Object {
  size_t passes;
};

static struct {
  bool is_initialised, is_held;
  atomic_bool is_started;
  Data *data;
  size_t kernels;
  int64_t duration_ns, sampled_until_ns, stopped_ns, interval_ns;
  bool has_sampled;
} hardware;

// Whether the kernel is replayed.
static bool profiler_sees_kernel(int64_t duration_ns) {
  if (!hardware.is_started) return false;
  hardware.kernels++, hardware.duration_ns = duration_ns;
  return true;
}

#define DEFINE(function, Type, ...)                                      \
  CUptiResult cupti##function(CUpti_##Type##_Params *p) {                \
    assert(p->structSize == CUpti_##Type##_Params_STRUCT_SIZE);          \
    __VA_ARGS__;                                                         \
    return CUPTI_SUCCESS;                                                \
  }
#define HOST(name, ...) DEFINE(ProfilerHost##name, Profiler_Host_##name, __VA_ARGS__)
#define RANGE(name, ...) DEFINE(RangeProfiler##name, RangeProfiler_##name, __VA_ARGS__)
#define SAMPLING(name, ...) DEFINE(PmSampling##name, PmSampling_##name, __VA_ARGS__)
#define TAKE_HARDWARE(object)                                                             \
  assert(hardware.is_initialised && !hardware.is_held);                                   \
  if (from_variable("FAKE_COUNTERS_ERROR")) return from_variable("FAKE_COUNTERS_ERROR"); \
  hardware.is_held = true, p->object = (void *)&hardware

DEFINE(ProfilerInitialize, Profiler_Initialize, hardware.is_initialised = true)
DEFINE(ProfilerDeInitialize, Profiler_DeInitialize, assert(!hardware.is_held),
       hardware.is_initialised = false)
DEFINE(ProfilerDeviceSupported, Profiler_DeviceSupported,
       p->isSupported = p->vGpu = getenv("FAKE_VGPU") ? CUPTI_PROFILER_CONFIGURATION_DISABLED
                                                      : CUPTI_PROFILER_CONFIGURATION_SUPPORTED)
DEFINE(DeviceGetChipName, Device_GetChipName, p->pChipName = "GH100")
DEFINE(ProfilerGetCounterAvailability, Profiler_GetCounterAvailability,
       p->counterAvailabilityImageSize = 8)
SAMPLING(GetCounterAvailability, p->counterAvailabilityImageSize = 8)

HOST(Initialize, p->pHostObject = calloc(1, sizeof *p->pHostObject))
HOST(Deinitialize, free(p->pHostObject))
HOST(GetMetricProperties,
     if (strstr(p->pMetricName, "unknown") || strstr(p->pMetricName, "_op_read") ||
         strstr(p->pMetricName, "_op_write") || strstr(p->pMetricName, "2_pred_on"))
         return CUPTI_ERROR_INVALID_METRIC_NAME;
     p->pDimUnit = strstr(p->pMetricName, "duration") ? "nanosecond"
                   : strstr(p->pMetricName, "bytes")  ? "byte"
                                                      : "")
HOST(ConfigAddMetrics,
     for (size_t i = 0; i < p->numMetrics; i++)
         if (!strchr(p->ppMetricNames[i], '.')) return CUPTI_ERROR_INVALID_PARAMETER;
     p->pHostObject->passes += (p->numMetrics + 5) / 6)
HOST(GetConfigImageSize, p->configImageSize = 1)
HOST(GetConfigImage, *p->pConfigImage = p->pHostObject->passes)
HOST(GetNumOfPasses, p->numOfPasses = *p->pConfigImage)
HOST(EvaluateToGpuValues,
     const Data *data = (const Data *)p->pCounterDataImage;
     assert(p->rangeIndex < data->count);
     for (size_t i = 0; i < p->numMetrics; i++) {
       const char *name = p->ppMetricNames[i];
       p->pMetricValues[i] =
           data->entries[p->rangeIndex].factor * (strstr(name, "duration") ? 1 : strlen(name));
     })

RANGE(Enable, assert(p->ctx); TAKE_HARDWARE(pRangeProfilerObject))
RANGE(Disable, assert(hardware.is_held), hardware.is_held = hardware.is_started = false)
RANGE(GetCounterDataSize, p->counterDataSize = sizeof(Data))
DEFINE(RangeProfilerCounterDataImageInitialize, RangeProfiler_CounterDataImage_Initialize,
       ((Data *)p->pCounterData)->count = 0)
RANGE(SetConfig, assert(p->range == CUPTI_AutoRange && p->replayMode == CUPTI_KernelReplay),
      hardware.data = (Data *)p->pCounterDataImage)
RANGE(Start, assert(hardware.is_held && !hardware.is_started), hardware.kernels = 0,
      hardware.is_started = true)
RANGE(Stop, assert(hardware.is_started), hardware.is_started = false;
      if (getenv("FAKE_EARLY_RECORDS")) cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED))
RANGE(DecodeData,
      if (from_variable("FAKE_DECODE_ERROR")) return from_variable("FAKE_DECODE_ERROR");
      if (hardware.kernels)
          hardware.data->entries[hardware.data->count++].factor = hardware.duration_ns;
      p->numOfRangeDropped = hardware.kernels > 1 ? hardware.kernels - 1 : 0)
RANGE(GetCounterDataInfo, p->numTotalRanges = ((const Data *)p->pCounterDataImage)->count)

SAMPLING(Enable, TAKE_HARDWARE(pPmSamplingObject))
SAMPLING(Disable, assert(hardware.is_held), hardware.is_held = false)
SAMPLING(SetConfig, hardware.interval_ns = p->samplingInterval)
SAMPLING(GetCounterDataSize, assert(p->maxSamples <= MOST_ENTRIES),
         p->counterDataSize = sizeof(Data))
DEFINE(PmSamplingCounterDataImageInitialize, PmSampling_CounterDataImage_Initialize,
       ((Data *)p->pCounterData)->count = 0)
SAMPLING(Start, hardware.sampled_until_ns = fake_now(), hardware.stopped_ns = FOREVER,
         hardware.has_sampled = false)
SAMPLING(Stop, hardware.stopped_ns = fake_now())
SAMPLING(GetCounterDataInfo, p->numCompletedSamples = ((const Data *)p->pCounterDataImage)->count)
DEFINE(PmSamplingCounterDataGetSampleInfo, PmSampling_CounterData_GetSampleInfo,
       const Data *data = (const Data *)p->pCounterDataImage;
       p->startTimestamp = data->entries[p->sampleIndex].start_ns;
       p->endTimestamp = data->entries[p->sampleIndex].end_ns)

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *p) {
  Data *data = (Data *)p->pCounterDataImage;
  int64_t now = fake_now(), until = hardware.stopped_ns < now ? hardware.stopped_ns : now;
  p->overflow = getenv("FAKE_OVERFLOW") != NULL;
  for (; hardware.sampled_until_ns + hardware.interval_ns <= until; data->count++) {
    if (data->count == MOST_ENTRIES) {
      p->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
      break;
    }
    data->entries[data->count].start_ns = hardware.has_sampled ? hardware.sampled_until_ns : 1;
    data->entries[data->count].end_ns = hardware.sampled_until_ns += hardware.interval_ns;
    data->entries[data->count].factor = hardware.has_sampled = true;
  }
  return CUPTI_SUCCESS;
}
