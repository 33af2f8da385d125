// Sum samples before they go to the spool: a loop meets the same instructions in every read.
#include "pc_sampling/totals.h"

#include <string.h>

#include "counters/kernel_filter.h"
#include "spool/chunk.h"
#include "spool/notes.h"
#include "util/map.h"

enum { MOST_RECORDS = 1 << 18 };

typedef struct {
  uint64_t cubin_crc, offset, samples;
  uint32_t device, name, reason, unused;
} TotalRecord;

static Chunk chunk;
static Map places;  // each record's place in the chunk, from 1
// Names are long, and the instructions of a function come together.
static struct Function {
  Text name;
  bool passes;
  uint32_t number;  // among the chunk's strings; 0 until it is there
} last;
static uint64_t passed, refused, unknown;

static void choose_function(const char *name) {
  if (last.name.size && !strcmp(last.name.data, name)) return;
  text_clear(&last.name);
  text_append(&last.name, name, strlen(name));
  last.passes = kernel_filter_passes(name);
  last.number = 0;
}

void totals_add(const Instruction *instruction, const char *reason, uint32_t samples) {
  choose_function(instruction->function ? instruction->function : "");
  *(last.passes ? &passed : &refused) += samples;
  if (!last.passes) return;
  if (!last.number) last.number = chunk_string(&chunk, instruction->function);
  TotalRecord record = {instruction->cubin_crc, instruction->offset, samples, instruction->device,
                        last.number, chunk_string(&chunk, reason), 0};
  uint64_t function = hash_with(record.cubin_crc, (uint64_t)record.name << 32 | record.device);
  uint64_t within = record.offset << 32 | record.reason;
  uint64_t place = map_get(&places, function, within);
  if (place) {
    ((TotalRecord *)chunk.sections[SECTION_PC_SAMPLES].records.data)[place - 1].samples += samples;
  } else if (chunk_add(&chunk, SECTION_PC_SAMPLES, &record, sizeof record)) {
    map_set(&places, function, within, chunk.count);
  }
  if (chunk.count >= MOST_RECORDS) totals_write();
}

void totals_add_unknown(uint64_t samples) {
  unknown += samples;
  diagnose("pc_samples_internal", samples, "%s", "");
}

void totals_write(void) {
  chunk_write(&chunk);
  map_free(&places);
  last.number = 0;
}

void totals_end(void) {
  totals_write();
  diagnose("pc_samples_lost", passed ? 0 : refused, "No kernel matched the filter.");
  diagnose("pc_samples_lost", passed + refused ? 0 : unknown, "CUPTI knew the kernel of none.");
  passed = refused = unknown = 0;
  text_free(&last.name);
  text_free(&chunk.sections[SECTION_PC_SAMPLES].records);
}
