// Holds the program's threads while CUPTI changes.
//
// CUPTI does not guard itself against threads that call CUDA just then. Finalizing frees what they
// use, and enabling the runtime's calls can leave a stale hook that corrupts the heap at a later
// attach. The one safe place for a thread is the callback on its way out of a call.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Calls that may wait are counted from the attach on. The others are too many for that.
// An uncounted call holds its thread too, but nobody waits for it to end.
typedef enum { BARRIER_WAITS, BARRIER_OTHERS, BARRIER_UNCOUNTED } Lane;
enum { BARRIER_LANES = BARRIER_UNCOUNTED };  // those that are counted

// Counts the calls in that lane that begin from now on.
void barrier_begin_counting(Lane lane);
// For each callback of a driver call. On the way out, it waits while the barrier is closed.
void barrier_pass(Lane lane, bool is_entering);
// Closes the barrier for all other threads, and gives them that long to reach it.
void barrier_close(int64_t settle_ns);
// Waits for the counted calls that are open now and, with the barrier closed, for later ones too.
// False if one is still open after that time.
bool barrier_wait_for_calls(int64_t timeout_ns);
// Closes it on the way in too, and waits until no call is open. CUPTI must not go meanwhile.
bool barrier_seal(int64_t settle_ns, int64_t timeout_ns);
void barrier_open(void);
void barrier_after_fork(void);
