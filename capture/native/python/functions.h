// What is known of each code object: copied once, as the object may be freed. Not thread-safe.
#pragma once
#include "python/frames.h"
#include "util/text.h"

typedef struct {
  Text name, file;  // UTF-8
  Text line_table;  // as the interpreter keeps it
  Text lines;       // an int32_t for each instruction; 0 for none
  bool calls_module;        // its first variable is the nn.Module that it calls
  bool waits_for_backward;  // it hands the backward pass to autograd's threads
} Function;

// The result stays valid for good. NULL if the code cannot be read, or there are too many.
const Function *function_of(const Frame *frame, Access access);
// -1 if the frame's instruction is not one of the function's.
int32_t function_line(const Function *function, const Frame *frame);
