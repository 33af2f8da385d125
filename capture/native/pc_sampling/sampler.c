// Enable, read and disable CUPTI's PC sampling, in the order of NVIDIA's continuous sample.
#include "pc_sampling/sampler.h"

#include <cupti_pcsampling.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "pc_sampling/totals.h"
#include "spool/notes.h"
#include "util/system.h"

#define FUNCTIONS(F)                                                                  \
  F(PCSamplingEnable) F(PCSamplingDisable) F(PCSamplingGetNumStallReasons)            \
  F(PCSamplingGetStallReasons) F(PCSamplingSetConfigurationAttribute) F(PCSamplingGetData)
#define PARAMETERS(Type, ...)                                                         \
  (&(CUpti_PCSampling##Type##Params){.size = CUpti_PCSampling##Type##ParamsSize,      \
                                     .ctx = sampler->context, __VA_ARGS__})
#define CALL(function, parameters) succeeded(api.function(parameters), "cupti" #function)
#define ATTRIBUTE(name, ...) \
  {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name, .attributeData.__VA_ARGS__}
#define REASON_PREFIX "smsp__pcsamp_warps_issue_stalled_"

enum {
  PERIOD = 16,  // each SM takes a sample every 2^16 cycles
  PCS_AT_ONCE = 4096,
  PCS_AT_END = 32768,  // what does not fit when sampling ends is discarded
  MOST_REASONS = 256,
  OLDEST_MAJOR = 7,
  BLACKWELL_MAJOR = 10,
};

typedef struct {
  CUpti_PCSamplingData data;
  CUpti_PCSamplingStallReason *counts;
} Buffer;

struct PcSampler {
  CUcontext context;
  uint32_t device;
  bool is_sound;
  size_t reason_count;
  uint32_t indices[MOST_REASONS];
  char names[MOST_REASONS][CUPTI_STALL_REASON_STRING_SIZE];
  const char *reasons[MOST_REASONS];  // without their prefix; NULL for those that are not kept
  // CUPTI fills the first by itself, and moves its records to the second when they are asked for.
  Buffer configured, output;
};

static struct {
  FUNCTIONS(CUPTI_DECLARE)
} api;

static bool succeeded(CUptiResult result, const char *function) {
  return cupti_hardware_succeeded(result, function, "pc_sampling_unsupported", "pc_sampling_failed");
}

bool pc_sampler_load(void) {
  _Static_assert(CUPTI_API_VERSION >= CUPTI_12_4, "the records of PC sampling grew in 12.4");
  if (cupti.version < CUPTI_12_4) {
    diagnose("pc_sampling_mismatch", 1, "libcupti has API version %u.", cupti.version);
    return false;
  }
#define LOAD(name)                                                           \
  if (!api.name && !(api.name = dlsym(cupti.handle, "cupti" #name))) {       \
    diagnose("pc_sampling_mismatch", 1, "libcupti has no cupti" #name ".");  \
    return false;                                                            \
  }
  FUNCTIONS(LOAD)
  return true;
}

// 0 if it is unknown.
static int compute_major(uint32_t device) {
  CUresult (*get)(int *, CUdevice_attribute, CUdevice) = driver_function("cuDeviceGetAttribute");
  int major = 0;
  return get && !get(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) ? major : 0;
}

// The list also has totals, and for each reason a twin that counts a part of its samples again.
static bool list_reasons(PcSampler *sampler) {
  char *names[MOST_REASONS];
  for (size_t i = 0; i < MOST_REASONS; i++) names[i] = sampler->names[i];
  size_t count = 0, kept = 0;
  if (!CALL(PCSamplingGetNumStallReasons, PARAMETERS(GetNumStallReasons, .numStallReasons = &count)))
    return false;
  sampler->reason_count = count <= MOST_REASONS ? count : 0;
  if (sampler->reason_count &&
      !CALL(PCSamplingGetStallReasons,
            PARAMETERS(GetStallReasons, .numStallReasons = count,
                       .stallReasonIndex = sampler->indices, .stallReasons = names)))
    return false;
  for (size_t i = 0; i < sampler->reason_count; i++)
    if (!strncmp(names[i], REASON_PREFIX, strlen(REASON_PREFIX)) && !strstr(names[i], "_not_issued"))
      sampler->reasons[i] = names[i] + strlen(REASON_PREFIX), kept++;
  diagnose("pc_sampling_unsupported", !kept, "libcupti knows no stall reason of device %u.",
           sampler->device);
  return kept;
}

static void empty(Buffer *buffer, size_t reasons, size_t pcs) {
  CUpti_PCSamplingData *data = &buffer->data;
  for (size_t i = 0; i < pcs; i++)
    data->pPcData[i] = (CUpti_PCSamplingPCData){.size = sizeof *data->pPcData,
                                                .stallReasonCount = reasons,
                                                .stallReason = buffer->counts + i * reasons};
  *data = (CUpti_PCSamplingData){.size = sizeof *data, .collectNumPcs = data->collectNumPcs,
                                 .pPcData = data->pPcData};
}

static bool allocate(Buffer *buffer, size_t reasons, size_t pcs) {
  buffer->data.collectNumPcs = pcs;
  buffer->data.pPcData = calloc(pcs, sizeof *buffer->data.pPcData);
  buffer->counts = calloc(pcs * reasons, sizeof *buffer->counts);
  if (!buffer->data.pPcData || !buffer->counts) return succeeded(CUPTI_ERROR_OUT_OF_MEMORY, "calloc");
  empty(buffer, reasons, pcs);
  return true;
}

static bool configure(PcSampler *sampler, int major) {
  CUpti_PCSamplingConfigurationInfo attributes[] = {
      ATTRIBUTE(SAMPLING_PERIOD, samplingPeriodData = {PERIOD}),
      ATTRIBUTE(COLLECTION_MODE,
                collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS}),
      ATTRIBUTE(STALL_REASON, stallReasonData = {sampler->reason_count, sampler->indices}),
      ATTRIBUTE(SAMPLING_DATA_BUFFER, samplingDataBufferData = {&sampler->configured.data}),
  };
  size_t first = major >= BLACKWELL_MAJOR;  // there, any period is reported to end all samples
  if (!CALL(PCSamplingSetConfigurationAttribute,
            PARAMETERS(ConfigurationInfo, .numAttributes = COUNT(attributes) - first,
                       .pPCSamplingConfigurationInfo = attributes + first)))
    return false;
  for (size_t i = first; i < COUNT(attributes); i++)
    if (!succeeded(attributes[i].attributeStatus, "An attribute of PC sampling")) return false;
  return true;
}

static const char *reason_of(const PcSampler *sampler, uint32_t index) {
  for (size_t i = 0; i < sampler->reason_count; i++)
    if (sampler->indices[i] == index) return sampler->reasons[i];
  return NULL;
}

// A function's name is never freed: CUPTI may share it with later samples, and with kernel records.
static void take(const PcSampler *sampler, const CUpti_PCSamplingData *data) {
  for (size_t i = 0; i < data->totalNumPcs && i < data->collectNumPcs; i++) {
    const CUpti_PCSamplingPCData *pc = &data->pPcData[i];
    Instruction instruction = {pc->cubinCrc, pc->pcOffset, pc->functionName, sampler->device};
    for (size_t n = 0; n < pc->stallReasonCount && n < sampler->reason_count; n++) {
      CUpti_PCSamplingStallReason count = pc->stallReason[n];
      const char *reason = reason_of(sampler, count.pcSamplingStallReasonIndex);
      if (reason && count.samples) totals_add(&instruction, reason, count.samples);
    }
  }
  diagnose("pc_samples_dropped", data->droppedSamples, "%s", "");
  totals_add_unknown(data->nonUsrKernelsTotalSamples);
}

static CUptiResult read_some(PcSampler *sampler) {
  Buffer *output = &sampler->output;
  size_t used = output->data.totalNumPcs < PCS_AT_ONCE ? output->data.totalNumPcs : PCS_AT_ONCE;
  memset(output->counts, 0, used * sampler->reason_count * sizeof *output->counts);
  empty(output, sampler->reason_count, used);
  CUptiResult result = api.PCSamplingGetData(PARAMETERS(GetData, .pcSamplingData = &output->data));
  if (!result) take(sampler, &output->data);
  return output->data.hardwareBufferFull ? CUPTI_ERROR_OUT_OF_MEMORY : result;
}

// CUPTI may write to its own buffer meanwhile, under a lock that only it has. A stale count costs
// one read more or less.
__attribute__((no_sanitize("thread"), noinline)) static bool has_more(const PcSampler *sampler) {
  const volatile CUpti_PCSamplingData *held = &sampler->configured.data;
  return held->totalNumPcs || held->remainingNumPcs || sampler->output.data.remainingNumPcs;
}

bool pc_sampler_read(PcSampler *sampler, int64_t longest_ns) {
  static bool has_decoded;
  if (!sampler->is_sound) return false;
  int64_t deadline = steady_ns() + longest_ns;
  CUptiResult result;
  int empty_reads = 0;
  do {
    result = read_some(sampler);
    empty_reads = sampler->output.data.totalNumPcs ? 0 : empty_reads + 1;
    if (!empty_reads && !has_decoded) has_decoded = exit_handler_renew();  // as when it is opened
  } while (!result && has_more(sampler) && empty_reads < 2 && steady_ns() < deadline);
  if (result == CUPTI_ERROR_OUT_OF_MEMORY)
    diagnose("pc_samples_lost", 1, "The GPU's buffer filled up, so sampling ended early.");
  else succeeded(result, "cuptiPCSamplingGetData");
  return sampler->is_sound = !result;
}

PcSampler *pc_sampler_open(CUcontext context, uint32_t device) {
  static bool was_opened;
  int major = compute_major(device);
  if (major && major < OLDEST_MAJOR) {
    diagnose("pc_sampling_unsupported", 1, "Device %u has compute capability %d.x.", device, major);
    return NULL;
  }
  PcSampler *sampler = calloc(1, sizeof *sampler);
  if (!sampler) return succeeded(CUPTI_ERROR_OUT_OF_MEMORY, "calloc"), NULL;
  sampler->context = context, sampler->device = device;
  if (!CALL(PCSamplingEnable, PARAMETERS(Enable))) return free(sampler), NULL;
  sampler->is_sound = list_reasons(sampler) &&
                      allocate(&sampler->configured, sampler->reason_count, PCS_AT_END) &&
                      allocate(&sampler->output, sampler->reason_count, PCS_AT_ONCE) &&
                      configure(sampler, major);
  // Some drivers tell of missing rights only at a read. Any other answer before a kernel is no fault.
  CUptiResult probed = sampler->is_sound ? read_some(sampler) : CUPTI_SUCCESS;
  if (cupti_is_denial(probed)) sampler->is_sound = succeeded(probed, "cuptiPCSamplingGetData");
  // CUPTI has made objects that its exit handlers destroy, and the recording must end before that.
  if (!was_opened) was_opened = exit_handler_renew();
  if (sampler->is_sound) return sampler;
  pc_sampler_close(sampler, 0);
  return NULL;
}

uint32_t pc_sampler_device(const PcSampler *sampler) { return sampler->device; }

void pc_sampler_close(PcSampler *sampler, int64_t longest_ns) {
  bool is_sound = pc_sampler_read(sampler, longest_ns);
  // These were counted as they were read, if CUPTI has left them here too.
  CUpti_PCSamplingData *rest = &sampler->configured.data;
  if (!rest->totalNumPcs) rest->droppedSamples = rest->nonUsrKernelsTotalSamples = 0;
  CUptiResult result = api.PCSamplingDisable(PARAMETERS(Disable));
  if (is_sound && succeeded(result, "cuptiPCSamplingDisable")) {
    take(sampler, rest);  // what was still in the GPU's buffer
    diagnose("pc_samples_lost", rest->remainingNumPcs, "Instructions did not fit the last read.");
  }
  if (result) return;  // CUPTI may go on writing to its buffer
  free(sampler->configured.data.pPcData), free(sampler->configured.counts);
  free(sampler->output.data.pPcData), free(sampler->output.counts);
  free(sampler);
}
