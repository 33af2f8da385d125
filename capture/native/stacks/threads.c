// Track the Python threads that make CUDA calls, and read their stacks from outside.
#include "stacks/threads.h"

#include "stacks/output.h"
#include "util/system.h"

enum { LAST_HANDLE_OFFSET = 256 };

static Thread threads[THREAD_LIMIT];
static uint64_t calls;
static pthread_key_t slot_key;
static __thread Thread *own;

// A later thread may get the same handle, and its state the same address.
static void forget(void *slot) {
  if (!stacks_lock()) return;
  if (((Thread *)slot)->id == thread_id()) *(Thread *)slot = (Thread){0};
  stacks_unlock();
}

__attribute__((constructor)) static void create_key(void) { pthread_key_create(&slot_key, forget); }

static bool has_handle_at(const Thread *thread, int offset) {
  pthread_t handle;
  return memory_read(THROUGH_KERNEL, thread->state + offset, &handle, sizeof handle) &&
         handle == thread->handle;
}

static int find_handle(const Thread *thread) {
  static int found;
  for (int offset = 8; !found && offset < LAST_HANDLE_OFFSET; offset += 8)
    if (has_handle_at(thread, offset)) found = offset;
  return found;
}

const Thread *threads_note_call(uintptr_t state) {
  if (!own || own->id != thread_id()) {
    own = threads;
    for (Thread *slot = threads; slot < threads + THREAD_LIMIT; slot++)
      if (slot->last_call < own->last_call) own = slot;
    *own = (Thread){.id = thread_id(), .handle = pthread_self(), .state = state};
    own->handle_offset = find_handle(own);
    pthread_setspecific(slot_key, own);
  }
  own->state = state;
  own->last_call = ++calls;
  return own;
}

const Thread *threads_all(void) { return threads; }

// A thread that only visits Python gives its state up each time, and another may take its place.
bool thread_walk(const Thread *thread, Walk *walk) {
  return thread->id && frames_walk(walk, thread->state, THROUGH_KERNEL) && walk->count &&
         has_handle_at(thread, thread->handle_offset);
}

void threads_after_fork(void) { memset(threads, 0, sizeof threads); }
