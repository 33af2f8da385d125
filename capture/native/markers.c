#include "markers.h"

#include <pthread.h>
#include <stdatomic.h>

#include "chunk.h"
#include "notes.h"
#include "system.h"
#include "triggers.h"

// Ids start above CUPTI's, which has its own for NVTX that was routed to it.
#define FIRST_ID (1ULL << 32)
// Set in the handle of a range that turns recording on.
#define TRIGGER_BIT (1ULL << 62)

enum phase { START, MARK, DATA };

typedef struct {
  int64_t time;
  uint64_t id, payload;
  uint32_t thread, name, domain, json, category, color;
  uint8_t phase, payload_type, has_color, unused[5];
} MarkerRecord;

typedef struct {
  int64_t time;
  uint64_t id;
  uint32_t thread, unused;
} EndRecord;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Chunk chunk;
static atomic_bool enabled;
static uint64_t next_id = FIRST_ID, first_recorded_id, ends_without_start;

void markers_enable(bool wanted) {
  pthread_mutex_lock(&lock);
  if (wanted && !enabled) first_recorded_id = next_id;
  enabled = wanted;
  pthread_mutex_unlock(&lock);
}

bool markers_are_enabled(void) { return enabled; }

static void add(uint32_t section, const void *record, uint32_t size) {
  chunk_add(&chunk, section, record, size);
  if (chunk_is_full(&chunk)) chunk_write(&chunk);
}

static uint64_t emit(enum phase phase, uint64_t id, const struct gputrace_marker *marker) {
  pthread_mutex_lock(&lock);
  if (phase != DATA) id = next_id++;
  if (enabled && id >= first_recorded_id) {
    bool is_json = marker->payload_type == GPUTRACE_PAYLOAD_JSON;
    MarkerRecord record = {
        .id = id,
        .payload = marker->payload_bits,
        .thread = thread_id(),
        .name = chunk_string(&chunk, marker->name),
        .domain = chunk_string(&chunk, marker->domain),
        .json = is_json ? chunk_string(&chunk, marker->json) : 0,
        .category = marker->category,
        .color = marker->color,
        .phase = phase,
        .payload_type = marker->payload_type,
        .has_color = marker->has_color != 0,
    };
    record.time = unix_ns();
    add(SECTION_MARKERS, &record, sizeof record);
  }
  pthread_mutex_unlock(&lock);
  return id;
}

uint64_t gputrace_range_start(const struct gputrace_marker *marker) {
  bool is_trigger = triggers_range_starts(marker->name, marker->domain);
  return emit(START, 0, marker) | (is_trigger ? TRIGGER_BIT : 0);
}

void gputrace_range_end(uint64_t range) {
  if (enabled) {
    EndRecord record = {unix_ns(), range & ~TRIGGER_BIT, thread_id(), 0};
    pthread_mutex_lock(&lock);
    if (record.id < first_recorded_id) ends_without_start += record.id >= FIRST_ID;
    else if (enabled) add(SECTION_RANGE_ENDS, &record, sizeof record);
    pthread_mutex_unlock(&lock);
  }
  if (range & TRIGGER_BIT) triggers_range_ended();
}

void gputrace_mark(const struct gputrace_marker *marker) {
  if (enabled) emit(MARK, 0, marker);
}

void markers_add_data(uint64_t range, const struct gputrace_marker *data) {
  emit(DATA, range & ~TRIGGER_BIT, data);
}

void gputrace_name_category(const char *domain, uint32_t category, const char *name) {
  Text note = note_begin("category");
  text_print(&note, ",\"category\":%u", category);
  text_append_member(&note, "domain", domain);
  text_append_member(&note, "name", name);
  note_define(&note);
}

void markers_write(void) {
  pthread_mutex_lock(&lock);
  chunk_write(&chunk);
  diagnose("ranges_before_recording", ends_without_start, "%s", "");
  ends_without_start = 0;
  pthread_mutex_unlock(&lock);
}

void markers_after_fork(void) {
  pthread_mutex_init(&lock, NULL);
  chunk = (Chunk){0};
  enabled = false;
  ends_without_start = 0;
}
