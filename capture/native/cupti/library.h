// libcupti, found at run time.
#pragma once
#include <cupti.h>
#include <stdbool.h>

#define CUPTI_FUNCTIONS(REQUIRED, OPTIONAL) \
  REQUIRED(GetVersion)                      \
  REQUIRED(GetResultString)                 \
  REQUIRED(GetCallbackName)                 \
  REQUIRED(Subscribe)                       \
  REQUIRED(Unsubscribe)                     \
  REQUIRED(EnableCallback)                  \
  REQUIRED(SetThreadIdType)                 \
  REQUIRED(GetContextId)                    \
  REQUIRED(GetDeviceId)                     \
  REQUIRED(GetStreamIdEx)                   \
  REQUIRED(ActivityRegisterCallbacks)       \
  REQUIRED(ActivitySetAttribute)            \
  REQUIRED(ActivityEnable)                  \
  REQUIRED(ActivityDisable)                 \
  REQUIRED(ActivityFlushAll)                \
  REQUIRED(ActivityGetNextRecord)           \
  REQUIRED(ActivityGetNumDroppedRecords)    \
  REQUIRED(Finalize)                        \
  OPTIONAL(GetGraphNodeId)                  \
  OPTIONAL(ActivityEnableAndDump)           \
  OPTIONAL(ActivityEnableRuntimeApi)        \
  OPTIONAL(ActivityEnableDriverApi)

#define CUPTI_DECLARE(name) __typeof__(cupti##name) *name;
extern struct Cupti {
  void *handle;
  uint32_t version;
  CUPTI_FUNCTIONS(CUPTI_DECLARE, CUPTI_DECLARE)
} cupti;

enum { CUPTI_12_0 = 18, CUPTI_12_4 = 22, CUPTI_12_6 = 24, CUPTI_13_0 = 130000 };

// These leave a diagnostic when they fail.
bool cupti_load(void);
bool cupti_succeeded(CUptiResult result, const char *action);
// For what needs the GPU's counter hardware. The last two are the caller's own diagnostics.
bool cupti_hardware_succeeded(CUptiResult result, const char *function, const char *if_unsupported,
                              const char *otherwise);
bool cupti_is_denial(CUptiResult result);

void *driver_function(const char *name);  // NULL without a driver
