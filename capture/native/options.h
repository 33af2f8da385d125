// The agent's settings: `key=value;key=value`, with values percent-encoded. They come from
// GPUTRACE_AGENT or gputrace_attach(); capture/settings.py writes them.
#pragma once
#include <stdbool.h>
#include <stdint.h>

void options_load(const char *encoded);
const char *option(const char *key);  // NULL if it is not set
int64_t option_number(const char *key, int64_t otherwise);
bool option_is(const char *key, const char *value);
// Calls `visit` on each entry of a list separated by newlines, until it returns true.
bool option_find(const char *key, bool (*visit)(const char *entry, void *context), void *context);
