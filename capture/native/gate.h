// Holds the program's threads while CUPTI changes.
//
// CUPTI does not guard itself against threads that call CUDA just then. Finalizing frees what they
// use, and enabling the runtime's calls can leave a stale hook that corrupts the heap at a later
// attach. The one safe place for a thread is the callback on its way out of a call.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Calls that may wait are counted from the attach on. The others are too many for that.
typedef enum { GATE_WAITS, GATE_OTHERS, GATE_LANES } Lane;

// Counts the calls in that lane that begin from now on.
void gate_begin_counting(Lane lane);
// For each callback of a driver call. On the way out, it waits while the gate is closed.
void gate_pass(Lane lane, bool is_entering);
// Closes the gate for all other threads, and gives them that long to reach it.
void gate_close(int64_t settle_ns);
// Waits for the counted calls that are open now and, with the gate closed, for later ones too.
// False if one is still open after that time.
bool gate_wait_for_calls(int64_t timeout_ns);
void gate_open(void);
void gate_after_fork(void);
