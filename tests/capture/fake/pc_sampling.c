// The stand-in's PC sampling, included by cupti.c. It follows the header, NVIDIA's continuous sample
// and what other tools report. The last two points are as an H100 behaved.
// - Each launch of a function adds the samples that a test has planned for it.
// - Those of the newest launch stay in the GPU's buffer, and come only when sampling is disabled.
// - Each reason has a `_not_issued` twin with half its samples, and each instruction has a total.
// - Enabling switches kernel records off.
// - Loading a module after an unload moves records to the configured buffer.
// - The samples of a function that was told of while sampling was off belong to no function.
// - It cannot be disabled while other threads launch. The real one hangs, and this one aborts.
// It also aborts on calls out of order, on one during a flush, and on a forced flush while it samples.
#include <cupti_pcsampling.h>

enum { MOST_PLANS = 1 << 14, MOST_MODULES = 16, FIRST_INDEX = 5 };
static const char *const stall_names[] = {"long_scoreboard", "short_scoreboard", "barrier",
                                          "math_pipe_throttle", "selected"};
enum { STALLS = sizeof stall_names / sizeof *stall_names, REASONS = 2 * STALLS + 1 };

static struct Plan {
  const char *function;
  CUpti_ModuleResourceData module;
  uint64_t crc, offset;
  uint32_t stall, each, in_hardware, decoded;
  bool is_unknown;
} plans[MOST_PLANS], newest_module;
static size_t plan_count;
static struct Sampling {
  bool is_enabled, saw_unload;
  CUpti_PCSamplingData *configured;
  uint64_t launches, dropped, unknown;
} sampling;
static atomic_int flushes;
static atomic_long period;

static void tell_of_resource(CUpti_CallbackId id, void *descriptor) {
  pthread_mutex_lock(&lock);
  CUpti_CallbackFunc callback =
      state.watched_calls[CUPTI_CB_DOMAIN_RESOURCE][id] ? state.callback : NULL;
  pthread_mutex_unlock(&lock);
  CUpti_ResourceData resource = {.context = FAKE_CONTEXT, .resourceDescriptor = descriptor};
  if (callback) callback(NULL, CUPTI_CB_DOMAIN_RESOURCE, id, &resource);
}

static void sampling_sees_kernel(const char *name) {
  CUpti_ModuleResourceData modules[MOST_MODULES + 1] = {0};
  pthread_mutex_lock(&lock);
  bool is_told = getenv("FAKE_MODULES_ARE_TOLD") ||
                 state.watched_calls[CUPTI_CB_DOMAIN_RESOURCE][CUPTI_CBID_RESOURCE_MODULE_PROFILED];
  for (struct Plan *plan = plans; plan < plans + plan_count; plan++) {
    bool is_own = !strcmp(plan->function, name);
    if (is_own) modules[plan->module.moduleId] = plan->module;
    plan->is_unknown |= is_own && is_told && !sampling.is_enabled;
    plan->decoded += plan->in_hardware;
    plan->in_hardware = is_own && sampling.is_enabled ? plan->each : 0;
    if (plan->is_unknown) sampling.unknown += plan->in_hardware, plan->in_hardware = 0;
  }
  if (sampling.is_enabled) sampling.launches++, sampling.dropped += from_variable("FAKE_DROPPED");
  pthread_mutex_unlock(&lock);
  for (int id = 1; id <= MOST_MODULES; id++)
    if (modules[id].pCubin) tell_of_resource(CUPTI_CBID_RESOURCE_MODULE_PROFILED, &modules[id]);
}

// These two need the lock.
static CUpti_PCSamplingPCData *next_record(CUpti_PCSamplingData *data) {
  CUpti_PCSamplingPCData *pc = &data->pPcData[data->totalNumPcs++];
  assert(pc->size == sizeof *pc && pc->stallReasonCount == REASONS);
  return pc;
}

static void hand_over(CUpti_PCSamplingData *data) {
  size_t left = 0;
  for (struct Plan *plan = plans; plan < plans + plan_count; plan++) {
    if (!plan->decoded || (data->totalNumPcs == data->collectNumPcs && ++left)) continue;
    CUpti_PCSamplingPCData *pc = &data->pPcData[data->totalNumPcs++];
    pc->cubinCrc = plan->crc, pc->pcOffset = plan->offset, pc->functionName = (char *)plan->function;
    uint32_t index = FIRST_INDEX + 1 + 2 * plan->stall;
    CUpti_PCSamplingStallReason counts[] = {
        {FIRST_INDEX, plan->decoded}, {index, plan->decoded}, {index + 1, plan->decoded / 2}};
    memcpy(pc->stallReason, counts, sizeof counts);
    pc->stallReasonCount = 3;
    plan->decoded = 0;
  }
  data->remainingNumPcs = sampling.configured->remainingNumPcs = left;
}

void fake_load_module(const char *path, uint64_t crc) {
  FILE *file = fopen(path, "rb");
  char *cubin = malloc(1 << 20);
  size_t size = fread(cubin, 1, 1 << 20, file);
  fclose(file);
  static char *kept[MOST_MODULES];  // so that none is a leak
  kept[newest_module.module.moduleId] = cubin;
  pthread_mutex_lock(&lock);
  newest_module = (struct Plan){.module = {newest_module.module.moduleId + 1, size, cubin}, crc};
  if (sampling.saw_unload && sampling.configured) hand_over(sampling.configured);
  sampling.saw_unload = false;
  pthread_mutex_unlock(&lock);
  tell_of_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &newest_module.module);
}

void fake_unload_module(void) {
  tell_of_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, &newest_module.module);
  pthread_mutex_lock(&lock);
  for (struct Plan *plan = plans; plan < plans + plan_count; plan++)
    if (plan->module.pCubin == newest_module.module.pCubin) plan->each = 0;
  sampling.saw_unload = true;
  pthread_mutex_unlock(&lock);
}

// For a function of the module that was loaded last.
void fake_plan_samples(const char *function, uint64_t offset, const char *stall, uint32_t each) {
  pthread_mutex_lock(&lock);
  struct Plan *plan = &plans[plan_count++];
  *plan = (struct Plan){function, newest_module.module, newest_module.crc, offset, 0, each};
  while (strcmp(stall_names[plan->stall], stall)) plan->stall++;
  pthread_mutex_unlock(&lock);
}

void fake_destroy_context(void) {
  tell_of_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, NULL);
  assert(!sampling.is_enabled);
}

long fake_sampling_period(void) { return period; }

#define CHECK(parameters, Type, is_on)                                                  \
  assert(parameters->size == CUpti_PCSampling##Type##ParamsSize && !parameters->pPriv && \
         parameters->ctx == FAKE_CONTEXT && sampling.is_enabled == is_on && !flushes)

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *asked) {
  CHECK(asked, Enable, false);
  if (getenv("FAKE_SAMPLING_ERROR")) return from_variable("FAKE_SAMPLING_ERROR");
  usleep(1000 * from_variable("FAKE_ENABLING_MS"));
  pthread_mutex_lock(&lock);
  sampling = (struct Sampling){.is_enabled = true};
  state.kinds[KIND(CONCURRENT_KERNEL)] = false;
  pthread_mutex_unlock(&lock);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *asked) {
  CHECK(asked, GetNumStallReasons, true);
  *asked->numStallReasons = getenv("FAKE_NO_REASONS") ? 0 : REASONS;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *asked) {
  CHECK(asked, GetStallReasons, true);
  assert(asked->numStallReasons == REASONS);
  for (int i = 0; i < REASONS; i++) {
    asked->stallReasonIndex[i] = FIRST_INDEX + i;
    memset(asked->stallReasons[i], 0, CUPTI_STALL_REASON_STRING_SIZE);
    if (!i) strcpy(asked->stallReasons[i], "smsp__pcsamp_sample_count");
    else sprintf(asked->stallReasons[i], "smsp__pcsamp_warps_issue_stalled_%s%s",
                 stall_names[(i - 1) / 2], i % 2 ? "" : "_not_issued");
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams *asked) {
  CHECK(asked, ConfigurationInfo, true);
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < asked->numAttributes; i++) {
    CUpti_PCSamplingConfigurationInfo *info = &asked->pPCSamplingConfigurationInfo[i];
#define IS(name) (info->attributeType == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name)
    if IS(SAMPLING_PERIOD) period = info->attributeData.samplingPeriodData.samplingPeriod;
    else if IS(STALL_REASON) assert(info->attributeData.stallReasonData.stallReasonCount == REASONS);
    else if IS(COLLECTION_MODE) assert(info->attributeData.collectionModeData.collectionMode == 1);
    else if IS(SAMPLING_DATA_BUFFER)
      sampling.configured = info->attributeData.samplingDataBufferData.samplingDataBuffer;
    else abort();
    info->attributeStatus = from_variable("FAKE_ATTRIBUTE_ERROR");
  }
  pthread_mutex_unlock(&lock);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *asked) {
  CHECK(asked, GetData, true);
  if (getenv("FAKE_READ_ERROR")) return from_variable("FAKE_READ_ERROR");
  while (fake_is_freeing()) usleep(1000);
  pthread_mutex_lock(&lock);
  CUpti_PCSamplingData *data = asked->pcSamplingData, *held = sampling.configured;
  assert(held && data != held && data->size == sizeof *data);
  data->totalNumPcs = 0;
  data->hardwareBufferFull = getenv("FAKE_BUFFER_FILLS") && sampling.launches;
  bool has_held = held->totalNumPcs;
  while (held->totalNumPcs && data->totalNumPcs < data->collectNumPcs) {
    CUpti_PCSamplingPCData *to = next_record(data), from = held->pPcData[--held->totalNumPcs];
    memcpy(to->stallReason, from.stallReason, from.stallReasonCount * sizeof *to->stallReason);
    from.stallReason = to->stallReason;
    *to = from;
  }
  if (!has_held && !data->hardwareBufferFull) hand_over(data);
  data->droppedSamples = sampling.dropped;
  data->nonUsrKernelsTotalSamples = sampling.unknown;
  sampling.dropped = sampling.unknown = 0;
  pthread_mutex_unlock(&lock);
  return data->hardwareBufferFull ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *asked) {
  CHECK(asked, Disable, true);
  pthread_mutex_lock(&lock);
  uint64_t launches = sampling.launches;
  pthread_mutex_unlock(&lock);
  usleep(10000);
  pthread_mutex_lock(&lock);
  assert(sampling.launches == launches);
  for (struct Plan *plan = plans; plan < plans + plan_count; plan++)
    plan->decoded += plan->in_hardware, plan->in_hardware = 0;
  if (sampling.configured) hand_over(sampling.configured);
  sampling = (struct Sampling){0};
  pthread_mutex_unlock(&lock);
  return CUPTI_SUCCESS;
}
