// Find and load libcupti.
#include "cupti/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "options.h"
#include "spool/notes.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13 };

struct Cupti cupti;

void *driver_function(const char *name) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  if (!driver) return NULL;
  void *function = dlsym(driver, name);
  dlclose(driver);
  return function;
}

static int driver_major(void) {
  CUresult (*get_version)(int *) = driver_function("cuDriverGetVersion");
  int version = 0;
  return get_version && !get_version(&version) ? version / 1000 : 0;
}

typedef struct {
  int major, flags;
  void *handle;
} Search;

static bool open_in(const char *folder, void *context) {
  Search *search = context;
  char path[PATH_MAX + 32];
  snprintf(path, sizeof path, "%s%slibcupti.so.%d", folder, *folder ? "/" : "", search->major);
  return (search->handle = dlopen(path, RTLD_NOW | search->flags));
}

static void *open_newest(int newest, int oldest, int flags) {
  for (Search search = {newest, flags, NULL}; search.major >= oldest; search.major--)
    if ((!flags && option_list_find(options()->cupti_folders, open_in, &search)) ||
        open_in("", &search))
      return search.handle;
  return NULL;
}

// A copy that the program has loaded comes first, then the newest that the driver can serve.
// One that it cannot serve is opened only to say so.
static void *open_library(int driver) {
  const char *chosen = options()->cupti;
  if (chosen) return dlopen(chosen, RTLD_NOW);
  int served = driver && driver < NEWEST_MAJOR ? driver : NEWEST_MAJOR;
  void *handle = open_newest(served, OLDEST_MAJOR, RTLD_NOLOAD);
  if (!handle) handle = open_newest(served, OLDEST_MAJOR, 0);
  return handle ? handle : open_newest(NEWEST_MAJOR, served + 1, 0);
}

bool cupti_load(void) {
  if (cupti.handle) return true;
  int driver = driver_major();
  struct Cupti found = {.handle = open_library(driver)};
  if (!found.handle) {
    const char *cause = options()->cupti ? dlerror() : NULL;
    diagnose("no_cupti", 1, "%s", cause ? cause : "");
    return false;
  }
  const char *missing = NULL;
#define OPTIONAL(name) found.name = dlsym(found.handle, "cupti" #name);
#define REQUIRED(name) OPTIONAL(name) if (!found.name) missing = "cupti" #name;
  CUPTI_FUNCTIONS(REQUIRED, OPTIONAL)
  if (missing) {
    diagnose("version_mismatch", 1, "libcupti has no %s.", missing);
    return false;
  }
  found.GetVersion(&found.version);
  int major = found.version >= CUPTI_13_0 ? found.version / 10000 : OLDEST_MAJOR;
  if (found.version < CUPTI_12_0 || major > NEWEST_MAJOR) {
    diagnose("version_mismatch", 1, "libcupti has API version %u.", found.version);
    return false;
  }
  if (driver && major > driver) {
    diagnose("version_mismatch", 1, "libcupti is for CUDA %d, the driver for CUDA %d.", major,
             driver);
    return false;
  }
  cupti = found;
  return true;
}

bool cupti_succeeded(CUptiResult result, const char *action) {
  if (result == CUPTI_SUCCESS) return true;
  const char *name = NULL, *code = "cupti_error";
  cupti.GetResultString(result, &name);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) code = "other_profiler";
  else if (!driver_major()) code = "no_driver";
  diagnose(code, 1, "Could not %s: %s (%d).", action, name ? name : "error", result);
  return false;
}

bool cupti_is_denial(CUptiResult result) {
  return result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ||
         result == CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES;
}

bool cupti_hardware_succeeded(CUptiResult result, const char *function, const char *if_unsupported,
                              const char *otherwise) {
  if (result == CUPTI_SUCCESS) return true;
  const char *name = NULL, *code = otherwise;
  cupti.GetResultString(result, &name);
  if (cupti_is_denial(result)) code = "counters_denied";
  else if (result == CUPTI_ERROR_HARDWARE_BUSY ||
           result == CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED)
    code = "counters_busy";
  else if (result == CUPTI_ERROR_NOT_SUPPORTED ||
           result == CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED)
    code = if_unsupported;
  diagnose(code, 1, "%s gave %s (%d).", function, name ? name : "an error", result);
  return false;
}
