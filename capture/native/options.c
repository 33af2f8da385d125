#include "options.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Keys and values take turns, each with its NUL, and an empty key ends them. Earlier settings are
// kept, as another thread may still be reading them.
typedef struct Settings {
  const struct Settings *earlier;
  char entries[];
} Settings;

static _Atomic(const Settings *) current;

void options_load(const char *encoded) {
  Settings *settings = calloc(1, sizeof *settings + strlen(encoded) + 3);
  if (!settings) return;
  char *out = settings->entries;
  for (const char *in = encoded; *in; in++) {
    unsigned char byte = *in == '=' || *in == ';' ? 0 : *in;
    if (*in == '%' && in[1] && in[2] && sscanf(in + 1, "%2hhx", &byte) == 1) in += 2;
    *out++ = byte;
  }
  settings->earlier = current;
  current = settings;
}

const char *option(const char *key) {
  const Settings *settings = current;
  for (const char *at = settings ? settings->entries : ""; *at;) {
    const char *value = at + strlen(at) + 1;
    if (!strcmp(at, key)) return value;
    at = value + strlen(value) + 1;
  }
  return NULL;
}

int64_t option_number(const char *key, int64_t otherwise) {
  const char *value = option(key);
  return value ? strtoll(value, NULL, 10) : otherwise;
}

bool option_is(const char *key, const char *value) {
  const char *actual = option(key);
  return actual && !strcmp(actual, value);
}

bool option_find(const char *key, bool (*visit)(const char *, void *), void *context) {
  for (const char *at = option(key); at && *at;) {
    char entry[PATH_MAX];
    size_t size = strcspn(at, "\n");
    snprintf(entry, sizeof entry, "%.*s", (int)size, at);
    if (visit(entry, context)) return true;
    at += size + (at[size] != 0);
  }
  return false;
}
