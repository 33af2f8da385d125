// Samples, summed by instruction and reason until they are written. For one thread at a time.
#pragma once
#include <stdint.h>

typedef struct {
  uint64_t cubin_crc, offset;
  const char *function;
  uint32_t device;
} Instruction;

// Those of functions that the option `kernels` leaves out are only counted.
void totals_add(const Instruction *instruction, const char *reason, uint32_t samples);
// Those that CUPTI gives to no function of the program.
void totals_add_unknown(uint64_t samples);
void totals_write(void);
// Writes, and frees all memory.
void totals_end(void);
