// Set up a device's hardware metrics, and send their values to the spool.
#include "counters/metrics.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "spool/chunk.h"
#include "spool/notes.h"
#include "util/system.h"

typedef struct {
  int64_t start_ns, end_ns;
  double value;
  uint32_t correlation_id, device, name, unit;
} ValueRecord;

struct Profiler profiler;
static bool is_initialised;
static Chunk chunk;

bool profiler_succeeded(CUptiResult result, const char *function) {
  return cupti_hardware_succeeded(result, function, "counters_unsupported", "counters_failed");
}

bool image_allocate(Image *image, size_t size) {
  *image = (Image){calloc(1, size + 1), size};
  return profiler_succeeded(image->bytes ? CUPTI_SUCCESS : CUPTI_ERROR_OUT_OF_MEMORY, "calloc");
}

// CUPTI loads libraries, and they make objects as they are first used. The recording has to end
// before those are destroyed, and exit handlers run newest first.
void metrics_note_use(enum metrics_use use) {
  static bool was_used[METRICS_USES];
  if (!was_used[use]) was_used[use] = exit_handler_renew();
}

static bool initialise(void) {
  if (is_initialised) return true;
#define LOAD(name)                                                                           \
  if (!(profiler.name = dlsym(cupti.handle, "cupti" #name))) {                               \
    diagnose("counters_unsupported", 1, "They need libcupti 12.6; this has no cupti" #name "."); \
    return false;                                                                            \
  }
  PROFILER_FUNCTIONS(LOAD)
  return is_initialised = PROFILER_CALL(ProfilerInitialize, &PARAMETERS(Profiler_Initialize));
}

static bool is_supported(uint32_t device, bool samples) {
  __auto_type asked = PARAMETERS(
      Profiler_DeviceSupported, .cuDevice = device,
      .api = samples ? CUPTI_PROFILER_PM_SAMPLING : CUPTI_PROFILER_RANGE_PROFILING);
  if (!PROFILER_CALL(ProfilerDeviceSupported, &asked)) return false;
  if (asked.isSupported == CUPTI_PROFILER_CONFIGURATION_SUPPORTED) return true;
#define BARS(field) (asked.field == CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED || \
                     asked.field == CUPTI_PROFILER_CONFIGURATION_DISABLED)
  diagnose("counters_unsupported", 1, "Device %u %s.", device,
           BARS(architecture)          ? "is too old or too new for this libcupti"
           : BARS(vGpu)                ? "is a vGPU whose host has not enabled profiling"
           : BARS(confidentialCompute) ? "is in confidential computing mode"
           : BARS(sli)                 ? "is in SLI mode"
           : BARS(wsl)                 ? "needs a newer driver under WSL"
                                       : "does not allow profiling");
  return false;
}

// Which counters this device really has: a part of a GPU has fewer than its chip.
static bool read_availability(Image *image, bool samples, CUcontext context, uint32_t device) {
#define READ(function, parameters)                                          \
  __auto_type asked = parameters;                                           \
  if (!PROFILER_CALL(function, &asked) ||                                   \
      !image_allocate(image, asked.counterAvailabilityImageSize))           \
    return false;                                                           \
  asked.pCounterAvailabilityImage = image->bytes;                           \
  return PROFILER_CALL(function, &asked);
  if (samples) {
    READ(PmSamplingGetCounterAvailability,
         PARAMETERS(PmSampling_GetCounterAvailability, .deviceIndex = device))
  }
  READ(ProfilerGetCounterAvailability, PARAMETERS(Profiler_GetCounterAvailability, .ctx = context))
}

// The units that the reader of Nsight Compute's files gives.
static const char *base_unit(const char *unit) {
  static const char *const spellings[][2] = {
      {"nanosecond", "ns"}, {"percent", "%"}, {"instruction", "inst"}, {"byte/second", "byte/s"}};
  for (size_t i = 0; unit && i < COUNT(spellings); i++)
    if (!strcmp(unit, spellings[i][0])) return spellings[i][1];
  return unit ? unit : "";
}

typedef struct {
  Metrics *metrics;
  const char *chip;
} Choice;

// True stops the walk through the list.
static bool choose(const char *entry, void *context) {
  Choice *choice = context;
  Metrics *metrics = choice->metrics;
  const char *name = entry + (*entry == '?');
  __auto_type found = PARAMETERS(Profiler_Host_GetMetricProperties, .pHostObject = metrics->host,
                                 .pMetricName = name);
  if (profiler.ProfilerHostGetMetricProperties(&found)) {
    if (name == entry) diagnose("unknown_metric", 1, "%s has no %s", choice->chip, name);
    return name == entry;
  }
  metrics->names[metrics->count] = strdup(name);
  metrics->units[metrics->count] = strdup(base_unit(found.pDimUnit));
  return !metrics->names[metrics->count++];
}

static bool count_entry(const char *entry, void *count) { return !++*(size_t *)count; }

static CUptiResult add(Metrics *metrics, size_t first, size_t count) {
  return profiler.ProfilerHostConfigAddMetrics(
      &PARAMETERS(Profiler_Host_ConfigAddMetrics, .pHostObject = metrics->host,
                  .ppMetricNames = metrics->names + first, .numMetrics = count));
}

// Metrics share passes only if they are added together.
static bool add_all(Metrics *metrics, const char *chip) {
  CUptiResult result = add(metrics, 0, metrics->count);
  for (size_t i = 0; result && i < metrics->count; i++)
    if (add(metrics, i, 1)) {
      diagnose("unknown_metric", 1, "%s has no %s", chip, metrics->names[i]);
      return false;
    }
  return profiler_succeeded(result, "cuptiProfilerHostConfigAddMetrics");
}

static bool choose_all(Metrics *metrics, const char *chip) {
  size_t most = 1;
  option_list_find(options()->metrics, count_entry, &most);
  metrics->names = calloc(most, sizeof *metrics->names);
  metrics->units = calloc(most, sizeof *metrics->units);
  metrics->values = calloc(most, sizeof *metrics->values);
  if (!metrics->names || !metrics->units || !metrics->values)
    return profiler_succeeded(CUPTI_ERROR_OUT_OF_MEMORY, "calloc");
  return !option_list_find(options()->metrics, choose, &(Choice){metrics, chip}) &&
         add_all(metrics, chip);
}

static bool schedule(Metrics *metrics) {
  __auto_type size = PARAMETERS(Profiler_Host_GetConfigImageSize, .pHostObject = metrics->host);
  if (!PROFILER_CALL(ProfilerHostGetConfigImageSize, &size) ||
      !image_allocate(&metrics->config, size.configImageSize))
    return false;
  Image config = metrics->config;
  __auto_type image = PARAMETERS(Profiler_Host_GetConfigImage, .pHostObject = metrics->host,
                                 .configImageSize = config.size, .pConfigImage = config.bytes);
  __auto_type passes = PARAMETERS(Profiler_Host_GetNumOfPasses, .configImageSize = config.size,
                                  .pConfigImage = config.bytes);
  if (!PROFILER_CALL(ProfilerHostGetConfigImage, &image) ||
      !PROFILER_CALL(ProfilerHostGetNumOfPasses, &passes))
    return false;
  metrics->passes = passes.numOfPasses;
  return true;
}

bool metrics_open(Metrics *metrics, CUpti_ProfilerType type, CUcontext context, uint32_t device) {
  *metrics = (Metrics){.device = device};
  bool samples = type == CUPTI_PROFILER_TYPE_PM_SAMPLING;
  __auto_type chip = PARAMETERS(Device_GetChipName, .deviceIndex = device);
  Image available = {0};
  if (initialise() && is_supported(device, samples) && PROFILER_CALL(DeviceGetChipName, &chip) &&
      read_availability(&available, samples, context, device)) {
    __auto_type made = PARAMETERS(Profiler_Host_Initialize, .profilerType = type,
                                  .pChipName = chip.pChipName,
                                  .pCounterAvailabilityImage = available.bytes);
    if (PROFILER_CALL(ProfilerHostInitialize, &made)) metrics->host = made.pHostObject;
  }
  bool opened = metrics->host && choose_all(metrics, chip.pChipName) && schedule(metrics);
  free(available.bytes);
  return opened;
}

bool metrics_emit(Metrics *metrics, size_t index, Subject subject) {
  __auto_type asked = PARAMETERS(
      Profiler_Host_EvaluateToGpuValues, .pHostObject = metrics->host,
      .pCounterDataImage = metrics->data.bytes, .counterDataImageSize = metrics->data.size,
      .rangeIndex = index, .ppMetricNames = metrics->names, .numMetrics = metrics->count,
      .pMetricValues = metrics->values);
  if (!PROFILER_CALL(ProfilerHostEvaluateToGpuValues, &asked)) return false;
  metrics_note_use(METRICS_EVALUATED);
  for (size_t i = 0; i < metrics->count; i++) {
    const char *unit = metrics->units[i];
    ValueRecord record = {
        subject.start_ns, subject.end_ns, metrics->values[i], subject.correlation_id,
        metrics->device,  chunk_string(&chunk, metrics->names[i]),
        chunk_string(&chunk, unit && *unit ? unit : NULL)};
    chunk_add(&chunk, subject.end_ns ? SECTION_SAMPLES : SECTION_COUNTERS, &record, sizeof record);
  }
  if (chunk_is_full(&chunk)) chunk_write(&chunk);
  return true;
}

void metrics_write(void) { chunk_write(&chunk); }

void metrics_close(Metrics *metrics) {
  if (metrics->host)
    profiler.ProfilerHostDeinitialize(
        &PARAMETERS(Profiler_Host_Deinitialize, .pHostObject = metrics->host));
  for (size_t i = 0; i < metrics->count; i++)
    free((void *)metrics->names[i]), free((void *)metrics->units[i]);
  free(metrics->names), free(metrics->units), free(metrics->values);
  free(metrics->config.bytes), free(metrics->data.bytes);
  *metrics = (Metrics){0};
}

void metrics_leave(void) {
  if (is_initialised) profiler.ProfilerDeInitialize(&PARAMETERS(Profiler_DeInitialize));
  is_initialised = false;
}

void metrics_after_fork(void) {
  chunk = (Chunk){0};
  is_initialised = false;
}
