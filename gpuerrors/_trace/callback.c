// CUPTI's callback. It records each launch, and queues a write of the launch's place in its stream
// to host memory: a mark. After a fault the marks can still be read, and each stream's next launch
// is the first that did not finish. It never takes the GIL, and whatever fails, the call goes on.
#include "stacks.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { DRIVER_CALL = 1, RESOURCE = 3, ENTERING = 0, CAPTURING = 1, RELAXED = 2, PORTABLE_MAPPED = 3 };
enum { LEGACY_STREAM = 1, THREADS_STREAM = 2, BEHIND = 16, QUICK_TRIES = 200, TRIES = 7000 };
// What recorder.py says of each driver function. The first three differ in where the stream is.
enum { LAUNCH = 1, LAUNCH_EX, GRAPH_LAUNCH, WATCHED, BEFORE_BACKWARD, ROLE = 7, PER_THREAD = 8 };

typedef struct {
  int site;
  const char* function;
  const char* parameters;
  int* result;
  const char* symbol;
  void* context;
} Call;

// Filled in by recorder.py.
unsigned char roles[4096], is_fault[1024];
struct sockaddr_un supervisor = {.sun_family = AF_UNIX};
int (*get_device)(uint32_t*);
int (*get_capture)(void*, int*, uint64_t*, void*, void*, void*);
int (*exchange_capture_mode)(int*);
int (*register_memory)(void*, size_t, unsigned);
int (*get_device_pointer)(uint64_t*, void*, unsigned);
int (*write_value)(void*, uint64_t, uint32_t, unsigned);
int (*set_memory)(uint64_t, uint32_t, size_t, void*);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int has_tried_to_open, reads_stacks = 1;
static uint32_t session = 1;  // counts the stops, at each of which a launch may be left half seen
static struct {
  void* handle;
  uint64_t marks;  // their address on the device; 0 if they could not be mapped
  uint32_t mapped_in;
} contexts[CONTEXTS];
typedef struct {
  pthread_t owner;   // of a per-thread stream
  uint32_t held_in;  // the session in which a thread holds it, to keep a launch and its mark together
  uint32_t begun_in, is_gpu_behind, branch, last_captured;
  uint64_t capture;
} StreamState;
static StreamState states[STREAMS];
static struct {
  uint32_t stack, is_contested;
  void* thread;  // while that may still be waiting
} backward;
static __thread struct {
  int depth, stream, is_capturing, was_alive, is_named, is_autograds;
  uint32_t holds_in;
  void* handle;
} self;

static void share(int file) {
  char control[CMSG_SPACE(sizeof file)] __attribute__((aligned(8))) = {0};
  struct iovec words = {"record", 6};
  struct msghdr message = {&supervisor, sizeof supervisor, &words, 1, control, sizeof control, 0};
  *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &file, sizeof file);
  int channel = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){1, 0}, sizeof(struct timeval));
  sendmsg(channel, &message, MSG_NOSIGNAL);
  close(channel);
}

// At the first launch, so that a process with none pays nothing. Only touched pages take memory.
static int open_record(void) {
  if (has_tried_to_open) return record != NULL;
  has_tried_to_open = 1;
  int file = memfd_create("gpuerrors-trace", MFD_CLOEXEC);
  void* memory = MAP_FAILED;
  if (!ftruncate(file, sizeof *record))
    memory = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) {
    char *rank = getenv("RANK"), *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    record = memory;
    record->layout = LAYOUT;
    record->pid = getpid();
    record->rank = rank && *rank ? atoi(rank) : -1;
    record->is_blocking = blocking && atoi(blocking);
    forget_all();
    if (*supervisor.sun_path) share(file);
  }
  close(file);
  return record != NULL;
}

static int find_context(void* handle) {
  for (int index = 0; index < CONTEXTS; index++)
    if (contexts[index].handle == handle) return index;
  return -1;
}

// The index of a context whose marks are mapped, or -1.
static int mapped_context(void* handle) {
  int index = handle ? find_context(handle) : -1, is_new = index < 0;
  if (is_new && (!handle || (index = find_context(NULL)) < 0)) return -1;
  uint32_t* marks = record->marks[index];
  if (is_new) {
    memset(marks, 0, sizeof *record->marks);
    contexts[index].handle = handle;
    record->contexts[index] = (Context){.is_live = 1};
  }
  // While the trace was stopped, it may have ended and left its handle to another.
  if (is_new || contexts[index].mapped_in != session) {
    int mode = RELAXED;  // or registering would spoil a capture
    exchange_capture_mode(&mode);
    get_device(&record->contexts[index].device);
    if (is_new || get_device_pointer(&contexts[index].marks, marks, 0)) {
      register_memory(marks, sizeof *record->marks, PORTABLE_MAPPED);
      if (get_device_pointer(&contexts[index].marks, marks, 0)) contexts[index].marks = 0;
    }
    exchange_capture_mode(&mode);
    contexts[index].mapped_in = session;
  }
  return contexts[index].marks ? index : -1;
}

static void forget_context(void* handle) {
  int index = record && handle ? find_context(handle) : -1;
  if (index < 0) return;
  int is_kept = record->contexts[index].is_live = record->contexts[index].fault != 0;  // to report
  contexts[index].handle = is_kept ? (void*)&contexts : NULL;
  for (uint32_t at = 0; at < record->streams_used && !is_kept; at++)
    if (record->streams[at].context == index + 1u) record->streams[at].context = 0;
}

static int is_stream(uint32_t index, uint32_t context, pthread_t owner) {
  Stream* stream = &record->streams[index];
  return stream->handle == (uintptr_t)self.handle && stream->context == context &&
         states[index].owner == owner;
}

static int is_idle(uint32_t index) {
  Stream* stream = &record->streams[index];
  return states[index].held_in != session && !states[index].capture &&
         (!stream->context || record->marks[stream->context - 1][index] == stream->issued);
}

static int find_stream(uint32_t context) {
  pthread_t owner = self.handle == (void*)THREADS_STREAM ? pthread_self() : 0;
  if (is_stream(self.stream, context, owner)) return self.stream;
  uint32_t index = 0, used = record->streams_used;
  while (index < used && !is_stream(index, context, owner)) index++;
  if (index < used) return index;
  if (used < STREAMS) record->streams_used++;
  else for (index = 0; index < STREAMS && !is_idle(index);) index++;
  if (index == STREAMS) return -1;
  states[index] = (StreamState){.owner = owner};
  Stream* stream = &record->streams[index];
  stream->handle = (uintptr_t)self.handle;
  stream->context = context;
  stream->issued = stream->gap = record->marks[context - 1][index] = 0;
  return index;
}

// Autograd's threads have no stack that leads back to the program. The thread that calls
// backward() leaves its own here before it waits: see `_BackwardWatch` in recorder.py.
void note_backward(void) {
  if (self.is_autograds) return;
  pthread_mutex_lock(&lock);
  int is_backward = reads_stacks && (is_running("torch/autograd/graph.py") ||
                                     is_running("torch/autograd/__init__.py"));
  if (is_backward && open_record()) {
    make_room();
    uint32_t stack = intern_stack();
    if (backward.thread != &self) backward.is_contested = backward.thread && backward.stack != stack;
    backward.stack = stack;
    backward.thread = &self;
  }
  pthread_mutex_unlock(&lock);
}

static Launch described(uint32_t kind, const char* name) {
  make_room();
  Launch launch = {kind, record->launches, name ? intern_name(name) : 0, 0, 0, 0};
  launch.stack = reads_stacks ? intern_stack() : 0;
  if (self.is_autograds) {
    launch.caller = backward.stack;
    launch.is_caller_unsure = backward.is_contested;
  } else if (backward.thread == &self) {
    backward.thread = NULL;
  }
  return launch;
}

static void note_fault(void* context, int result) {
  pthread_mutex_lock(&lock);
  int index = record && context ? find_context(context) : -1;
  if (index >= 0 && !record->contexts[index].fault) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    record->noticed = described(REFUSED, NULL);
    record->fault_time = now.tv_sec * 1000000000ull + now.tv_nsec;
    record->contexts[index].fault = result;
  }
  pthread_mutex_unlock(&lock);
}

static int kills_context(int result) { return result > 0 && result < 1024 && is_fault[result]; }

// These two run with the stream held.
static void append(Launch launch) {
  Stream* stream = &record->streams[self.stream];
  stream->ring[(stream->issued + 1) % RING] = launch;
  __atomic_store_n(&stream->issued, stream->issued + 1, __ATOMIC_RELEASE);
  if (launch.kind == REFUSED) return;
  uint64_t mark = contexts[stream->context - 1].marks + 4 * self.stream;
  // A write costs the host less and a memset the GPU, so the one that is behind is spared.
  // Looking costs a cache miss, so it is done now and then.
  uint32_t* is_gpu_behind = &states[self.stream].is_gpu_behind;
  if (stream->issued % BEHIND == 0)
    *is_gpu_behind = stream->issued - record->marks[stream->context - 1][self.stream] > BEHIND;
  int result = *is_gpu_behind ? set_memory(mark, stream->issued, 1, self.handle)
                              : write_value(self.handle, mark, stream->issued, 0);
  if (result && !kills_context(result)) stream->gap = stream->issued;
}

// In a capture the mark becomes a node of the graph, which every replay runs.
static void append_captured(Launch launch) {
  StreamState* state = &states[self.stream];
  uint32_t context = record->streams[self.stream].context - 1;
  pthread_mutex_lock(&lock);
  if (launch.kind == BEGIN) {
    uint32_t* branches = &record->contexts[context].branches;
    state->branch = STREAMS + *branches < MARKS ? STREAMS + (*branches)++ : 0;
    state->last_captured = 0;
  }
  uint32_t index = state->branch && record->captured_used + 1 < CAPTURED ? ++record->captured_used : 0;
  if (index) {
    record->captured[index] = (Captured){(uintptr_t)self.handle, 0, 0, launch};
    if (state->last_captured) record->captured[state->last_captured].next = index;
    state->last_captured = index;
  }
  pthread_mutex_unlock(&lock);
  if (!index) return;
  uint64_t mark = contexts[context].marks + 4 * state->branch;
  set_memory(mark, index, 1, self.handle);  // which, unlike a write, any kind of graph may hold
}

static void* stream_of(const Call* call, int role) {
  const char* holder = (role & ROLE) == LAUNCH_EX ? *(char**)call->parameters : call->parameters;
  if (!holder) return (void*)LEGACY_STREAM;
  void* stream = *(void**)(holder + ((role & ROLE) == LAUNCH ? 40 : (role & ROLE) == LAUNCH_EX ? 32 : 8));
  return stream ? stream : (void*)(uintptr_t)(role & PER_THREAD ? THREADS_STREAM : LEGACY_STREAM);
}

enum { HELD, BUSY, UNTRACED };

static int try_to_hold_stream(void* handle, int is_last_try) {
  int outcome = UNTRACED;
  pthread_mutex_lock(&lock);
  if (open_record()) {
    int context = mapped_context(handle), index = context < 0 ? -1 : find_stream(context + 1);
    if (index < 0) {
      record->is_incomplete = 1;
    } else if (__atomic_load_n(&states[index].held_in, __ATOMIC_ACQUIRE) != session) {
      states[self.stream = index].held_in = self.holds_in = session;
      outcome = HELD;
    } else if (is_last_try) {
      record->streams[index].gap = record->streams[index].issued + 2;
    } else {
      outcome = BUSY;
    }
  }
  pthread_mutex_unlock(&lock);
  return outcome;
}

static void before_launch(const Call* call, int role) {
  int status = 0, outcome, tries = 0;
  uint64_t capture = 0;
  self.handle = stream_of(call, role);
  if (self.handle != (void*)LEGACY_STREAM &&
      (get_capture(self.handle, &status, &capture, 0, 0, 0) || status > CAPTURING))
    return;  // the launch is about to fail
  self.is_capturing = status == CAPTURING;
  // Only for about a second: the holder may be waiting for a full queue that needs this thread.
  while ((outcome = try_to_hold_stream(call->context, ++tries == TRIES)) == BUSY)
    tries < QUICK_TRIES ? sched_yield() : usleep(100);
  if (outcome != HELD) return;

  StreamState* state = &states[self.stream];
  self.was_alive = !record->fault_time;
  // A first mark shows whether what came before, unseen, has finished.
  if (self.is_capturing && state->capture != capture) append_captured((Launch){.kind = BEGIN});
  if (!self.is_capturing && state->begun_in != self.holds_in) {
    append((Launch){.kind = BEGIN});
    state->begun_in = self.holds_in;
  }
  state->capture = self.is_capturing ? capture : 0;
}

static void after_launch(const Call* call, int role) {
  int result = *call->result, is_graph = (role & ROLE) == GRAPH_LAUNCH;
  // With CUDA_LAUNCH_BLOCKING, the launch that first returns a fault has caused it.
  int is_first_refused = kills_context(result) && self.was_alive && !self.is_capturing;
  if (!result || is_first_refused) {
    pthread_mutex_lock(&lock);
    record->launches += !result && !self.is_capturing;
    Launch launch = described(result ? REFUSED : is_graph ? REPLAY : KERNEL, is_graph ? NULL : call->symbol);
    pthread_mutex_unlock(&lock);
    self.is_capturing ? append_captured(launch) : append(launch);
  }
  __atomic_compare_exchange_n(&states[self.stream].held_in, &self.holds_in, 0, 0, __ATOMIC_RELEASE,
                              __ATOMIC_RELAXED);
  self.holds_in = 0;
}

void callback(void* unused, int domain, uint32_t id, const void* data) {
  (void)unused;
  if (domain == RESOURCE) {
    pthread_mutex_lock(&lock);
    forget_context(*(void* const*)data);
    pthread_mutex_unlock(&lock);
    return;
  }
  if (domain != DRIVER_CALL || id >= sizeof roles) return;
  const Call* call = data;
  int role = roles[id], is_launch = (role & ROLE) < WATCHED;
  int matters = call->site == ENTERING ? (role & ROLE) != WATCHED : kills_context(*call->result);
  if (!(is_launch || matters) || self.depth) return;
  int saved_errno = errno;
  self.depth++;  // our own calls into the driver may come here too
  if (!self.is_named) {
    char name[16] = {0};
    prctl(PR_GET_NAME, name);
    self.is_autograds = !strncmp(name, "pt_autograd", 11);
    self.is_named = 1;
  }
  if (call->site == ENTERING) {
    if ((role & ROLE) == BEFORE_BACKWARD) note_backward();
    else if (self.holds_in != session) before_launch(call, role);
  } else {
    if (self.holds_in == session && is_launch) after_launch(call, role);
    if (kills_context(*call->result)) note_fault(call->context, *call->result);
  }
  self.depth--;
  errno = saved_errno;
}

// Until the next start, launches and the ends of contexts go unseen.
void interrupt(void) {
  pthread_mutex_lock(&lock);
  session++;
  backward.stack = 0;
  pthread_mutex_unlock(&lock);
}

// Python frees the daemon threads' frames as it shuts down.
void stop_reading_stacks(void) {
  pthread_mutex_lock(&lock);
  reads_stacks = 0;
  pthread_mutex_unlock(&lock);
}

Record* current_record(void) { return record; }

static void start_afresh_in_child(void) {
  if (record) munmap(record, sizeof *record);
  record = NULL;
  has_tried_to_open = 0;
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  memset(contexts, 0, sizeof contexts);
  memset(&backward, 0, sizeof backward);
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, start_afresh_in_child);
}
