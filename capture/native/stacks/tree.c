// The tree of frames, which holds each stack once.
#include "stacks/tree.h"

#include "python/interpreter.h"
#include "stacks/output.h"
#include "util/map.h"

enum { NODE_LIMIT = 1 << 20, NATIVE_LINE = -1 };

typedef struct {
  const void *code;  // a Function, or a NativePlace
  int32_t line;
  uint32_t parent, written_to;
} Node;

static Text nodes;
static Map ids;

static Node *node_of(uint32_t id) { return (Node *)nodes.data + id - 1; }

static uint32_t child(uint32_t parent, const void *code, int32_t line) {
  uint64_t position = (uint64_t)parent << 32 | (uint32_t)line;
  uint32_t id = map_get(&ids, (uintptr_t)code, position);
  if (id || ids.count == NODE_LIMIT) return id;
  if (!text_append(&nodes, &(Node){code, line, parent, 0}, sizeof(Node))) return 0;
  id = nodes.size / sizeof(Node);
  return map_set(&ids, (uintptr_t)code, position, id) ? id : 0;
}

static uint32_t add_frame(uint32_t parent, const Frame *frame, Access access) {
  const Function *function = function_of(frame, access);
  int32_t line = function ? function_line(function, frame) : -1;
  return line < 0 ? 0 : child(parent, function, line);
}

static uint32_t add_frames(uint32_t parent, const Walk *walk) {
  for (size_t left = walk->count; left--;)
    if (!(parent = add_frame(parent, &walk->frames[left], walk->access))) return 0;
  return parent;
}

// A loop meets the same stacks again, and a lookup for each frame would miss the processor's cache.
// Only code that has a version can be told by it and its address.
uint32_t tree_add_walk(uint32_t parent, const Walk *walk) {
  static Map whole_stacks;
  int version = python.layout.version;
  if (walk->access != DIRECTLY || !version || !walk->count) return add_frames(parent, walk);
  uint64_t sum = 0;
  for (const Frame *frame = walk->frames; frame < walk->frames + walk->count; frame++) {
    uint64_t place = (uint64_t)int_at(frame->code_head, version) << 32 | frame->instruction;
    sum = hash_with(sum, hash_with(hash_with(0, frame->code), place));
  }
  uint32_t id = map_get(&whole_stacks, sum, parent);
  if (!id && (id = add_frames(parent, walk)) && whole_stacks.count < NODE_LIMIT)
    map_set(&whole_stacks, sum, parent, id);
  return id;
}

uint32_t tree_add_native(uint32_t parent, const NativePlace *place) {
  return child(parent, place, NATIVE_LINE);
}

void tree_write(uint32_t id) {
  if (!output_is_enabled()) return;
  for (Node *node; id && (node = node_of(id))->written_to != output_spool_number();
       id = node->parent) {
    FrameRecord record = {.id = id, .parent_id = node->parent};
    if ((record.is_native = node->line == NATIVE_LINE)) {
      const NativePlace *place = node->code;
      record.file = output_string(place->binary);
      record.address = place->offset;
    } else {
      const Function *function = node->code;
      record.name = output_string(function->name.data);
      record.file = output_string(function->file.data);
      record.line = node->line;
    }
    output_add(SECTION_FRAMES, &record, sizeof record);
    node->written_to = output_spool_number();
  }
}
