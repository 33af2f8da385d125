// Keep a copy of what is known of each code object.
#include "python/functions.h"

#include <stdlib.h>

#include "python/interpreter.h"
#include "util/map.h"

enum { FUNCTION_LIMIT = 1 << 17, LONGEST_TEXT = 4096, LARGEST_LINE_TABLE = 1 << 24 };
// In strings and bytes objects.
enum { LENGTH = 16, STATE = 32, BYTES = 32, STRING_HEAD = 36, IS_COMPACT = 0x20, IS_ASCII = 0x40 };

static Map functions;  // by the code's address and identity
static size_t function_count;

static bool append_from(Text *text, Access access, uintptr_t address, size_t size) {
  text_append(text, "", 0);
  for (size_t done = 0, part; done < size; done += part) {
    char bytes[1024];
    part = size - done < sizeof bytes ? size - done : sizeof bytes;
    if (!memory_read(access, address + done, bytes, part)) return false;
    text_append(text, bytes, part);
  }
  return !text->failed;
}

static bool read_string(Text *text, Access access, uintptr_t string) {
  uint8_t head[STRING_HEAD];
  if (!memory_read(access, string, head, sizeof head)) return false;
  size_t length = word_at(head, LENGTH), width = head[STATE] >> 2 & 7;
  if (width != 1 && width != 2 && width != 4) return false;
  if (!(head[STATE] & IS_COMPACT)) return text_append(text, "?", 1);  // a subclass of str
  if (length > LONGEST_TEXT) length = LONGEST_TEXT;
  if (head[STATE] & IS_ASCII)
    return append_from(text, access, string + python.layout.ascii_characters, length);
  Text raw = {0};
  uintptr_t characters = string + python.layout.other_characters;
  bool was_read = append_from(&raw, access, characters, length * width);
  for (size_t i = 0; was_read && i < length; i++) {
    wchar_t character[2] = {0};
    memcpy(character, raw.data + i * width, width);
    text_append_wide(text, character);
  }
  text_free(&raw);
  return was_read && text->data && !text->failed;
}

static bool read_line_table(Text *text, Access access, uintptr_t bytes) {
  uint8_t head[BYTES];
  return memory_read(access, bytes, head, sizeof head) &&
         word_at(head, offsetof(PyObject, type)) == (uintptr_t)python.bytes_type &&
         word_at(head, LENGTH) <= LARGEST_LINE_TABLE &&
         append_from(text, access, bytes + BYTES, word_at(head, LENGTH));
}

static void add_lines(Function *function, uint32_t line, int instructions) {
  while (instructions--) text_append(&function->lines, &line, sizeof line);
}

// Pairs of a length in bytes and a change of line (Objects/lnotab_notes.txt).
static void decode_lines_of_3_10(Function *function, uint32_t line) {
  const char *table = function->line_table.data;
  for (size_t at = 0; at + 1 < function->line_table.size; at += 2) {
    int8_t change = table[at + 1];
    if (change != INT8_MIN) line += change;
    add_lines(function, change == INT8_MIN ? 0 : line, (uint8_t)table[at] / 2);
  }
}

static int32_t signed_varint(const uint8_t *at) {
  uint32_t value = *at & 63;
  for (int shift = 6; *at++ & 64 && shift < 30; shift += 6) value |= (uint32_t)(*at & 63) << shift;
  return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

// Only an entry's first byte has its top bit set. It holds the entry's form, and how many
// instructions it covers (CPython's InternalDocs/code_objects.md).
static void decode_lines(Function *function, uint32_t line) {
  enum { ONE_LINE = 10, NO_COLUMNS = 13, NO_LINE = 15 };
  const uint8_t *table = (const uint8_t *)function->line_table.data;
  for (size_t at = 0; at < function->line_table.size; at++) {
    if (!(table[at] & 0x80)) continue;
    int form = table[at] >> 3 & 15;
    if (form >= ONE_LINE && form < NO_COLUMNS) line += form - ONE_LINE;
    if (form >= NO_COLUMNS && form < NO_LINE) line += signed_varint(table + at + 1);
    add_lines(function, form == NO_LINE ? 0 : line, (table[at] & 7) + 1);
  }
}

static bool ends_with(const Text *text, const char *end) {
  return text->size >= strlen(end) && !strcmp(text->data + text->size - strlen(end), end);
}

static void recognise_torch(Function *function) {
  const Text *name = &function->name, *file = &function->file;
  function->calls_module =
      ends_with(file, "torch/nn/modules/module.py") && ends_with(name, "_wrapped_call_impl");
  function->waits_for_backward =
      (ends_with(file, "torch/autograd/graph.py") && ends_with(name, "_engine_run_backward")) ||
      (ends_with(file, "torch/autograd/__init__.py") &&
       (!strcmp(name->data, "backward") || !strcmp(name->data, "grad")));
}

static void discard(Function *function) {
  text_free(&function->name), text_free(&function->file);
  text_free(&function->line_table), text_free(&function->lines);
  free(function);
}

static Function *read_function(const uint8_t *code, Access access) {
  const Layout *layout = &python.layout;
  Function *function = calloc(1, sizeof *function);
  if (!function) return NULL;
  if (!read_string(&function->name, access, word_at(code, layout->name)) ||
      !read_string(&function->file, access, word_at(code, layout->file)) ||
      !read_line_table(&function->line_table, access, word_at(code, layout->line_table)))
    return discard(function), NULL;
  (layout->minor == 10 ? decode_lines_of_3_10 : decode_lines)(function,
                                                              int_at(code, layout->first_line));
  recognise_torch(function);
  return function;
}

// A freed code object's address is used again. This tells such objects apart from 3.12 on.
static uint64_t code_identity(const uint8_t *code) {
  const Layout *layout = &python.layout;
  uint64_t hash = hash_with(int_at(code, layout->first_line), word_at(code, layout->file));
  hash = hash_with(hash_with(hash, word_at(code, layout->name)), word_at(code, layout->line_table));
  return layout->version ? hash_with(hash, int_at(code, layout->version)) : hash;
}

static bool holds(uintptr_t object, int offset, const Text *text) {
  return word_at((void *)object, LENGTH) == text->size &&
         !memcmp((char *)object + offset, text->data, text->size);
}

static bool is_string(uintptr_t string, const Text *text) {
  const int plain = IS_COMPACT | IS_ASCII;
  if ((((uint8_t *)string)[STATE] & plain) == plain && text->size < LONGEST_TEXT)
    return holds(string, python.layout.ascii_characters, text);
  Text now = {0};
  bool is_same = read_string(&now, DIRECTLY, string) && !strcmp(now.data, text->data);
  text_free(&now);
  return is_same;
}

// Before 3.12 code has no version, and its parts can be at the old addresses too.
static bool is_unchanged(const Function *function, const uint8_t *code) {
  const Layout *layout = &python.layout;
  if (layout->version) return true;
  return is_string(word_at(code, layout->name), &function->name) &&
         is_string(word_at(code, layout->file), &function->file) &&
         holds(word_at(code, layout->line_table), BYTES, &function->line_table);
}

const Function *function_of(const Frame *frame, Access access) {
  uint64_t which = code_identity(frame->code_head);
  Function *function = (Function *)map_get(&functions, frame->code, which);
  if (function && (access != DIRECTLY || is_unchanged(function, frame->code_head))) return function;
  if (function_count == FUNCTION_LIMIT || !(function = read_function(frame->code_head, access)))
    return NULL;
  uint8_t again[LARGEST_CODE];  // the code may have been freed while it was read
  if (!memory_read(access, frame->code, again, python.layout.code_size) ||
      code_identity(again) != which ||
      !map_set(&functions, frame->code, which, (uintptr_t)function))
    return discard(function), NULL;
  function_count++;
  return function;
}

int32_t function_line(const Function *function, const Frame *frame) {
  if (!function->lines.size) return 0;  // generated code may come without lines
  size_t count = function->lines.size / sizeof(int32_t);
  if (frame->instruction < 0 || (size_t)frame->instruction >= count) return -1;
  return ((const int32_t *)function->lines.data)[frame->instruction];
}
