// The record of one process's launches. record.py reads the same layout, in this process or, after
// its end, in `gpuerrors run`, so it holds no pointer.
#include <stdint.h>

enum {
  LAYOUT = 1,
  CONTEXTS = 64,
  STREAMS = 1024,    // with unfinished work at one time
  RING = 4096,       // launches of one stream; the driver blocks before it queues as many
  MARKS = 16384,     // of one context: one for each stream, then one for each branch of a graph
  CAPTURED = 262144, // kernels in graphs, over the process's life
  WORDS = 4 << 20,   // of interned names and stacks
};
enum { KERNEL, BEGIN, REPLAY, REFUSED };

// An id names a blob in `words`: its length in bytes, then the bytes. 0 is none.
typedef struct {
  uint32_t kind, number, name, stack;
  uint32_t caller, is_caller_unsure;  // the stack that waits for autograd's thread
} Launch;

typedef struct {
  uint64_t handle;
  uint32_t context;  // counted from 1; 0 while unused
  uint32_t issued;   // the stream's mark is the last of these that the GPU has finished
  uint32_t gap;      // the last place at which a launch went unrecorded or unmarked
  uint32_t unused;
  Launch ring[RING];
} Stream;

// A branch's mark is the index of the last of its kernels to finish.
typedef struct {
  uint64_t stream;
  uint32_t next, unused;
  Launch launch;
} Captured;

typedef struct {
  uint32_t is_live, device, branches, fault;
} Context;

typedef struct {
  uint32_t marks[CONTEXTS][MARKS];  // which the GPU writes; first, to be aligned to pages
  uint32_t layout, pid, rank, is_blocking;
  uint32_t launches, is_incomplete, streams_used, captured_used;
  uint32_t first_id, words_used;  // ids below `first_id` were dropped to make room
  uint64_t fault_time;
  Launch noticed;  // the first call to return a fault
  Context contexts[CONTEXTS];
  Stream streams[STREAMS];
  Captured captured[CAPTURED];
  uint32_t words[WORDS];
} Record;
