// Compiled after fake_driver.c, it adds streams, graphs and CUPTI's callbacks. Work is done as it
// is queued. A kernel with "bad" in its name stops every stream, and one with "slow" its own. The
// fault is only returned from the next synchronisation on, as a real one is noticed late.
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>

typedef void (*Callback)(void*, int, uint32_t, const void*);
static const char* names[] = {0, "cuLaunchKernel", "cuLaunchKernelEx_ptsz", "cuGraphLaunch",
                              "cuCtxSynchronize", "cuDevicePrimaryCtxGetState", "cuInit"};
static Callback subscriber;
static int enabled[7], is_dead, nodes, captures;
static char is_stalled[8192];
static long capturing;
static void* registered;
static struct { const char* kernel; uint32_t *mark, value; } graph[4096];
int has_profiler, refuses_marks, code_of_fault = 710;
long context = 1;

int cuptiSubscribe(void** out, Callback callback, void* unused) {
  return has_profiler || subscriber ? 39 : (*out = &subscriber, subscriber = callback, 0);
}
int cuptiUnsubscribe(void* unused) { return subscriber = 0, 0; }
int cuptiGetCallbackName(int domain, unsigned id, const char** out) { return id < 7 ? *out = names[id], 0 : 1; }
int cuptiEnableCallback(int on, void* unused, int domain, unsigned id) { return enabled[id * (domain == 1)] = on, 0; }

static void tell(int site, int id, void* parameters, int* result, const char* symbol) {
  struct { int site; const char* name; void *parameters, *result; const char* symbol; long context; }
      call = {site, names[id], parameters, result, symbol, context};
  if (subscriber && enabled[id]) subscriber(0, 1, id, &call);
}

static void run(const char* kernel, uint32_t* mark, uint32_t value, long stream) {
  if (capturing && stream == capturing) graph[nodes].kernel = kernel, graph[nodes].mark = mark, graph[nodes++].value = value;
  else if (is_dead || is_stalled[stream]) return;
  else if (mark) *mark = value;
  else is_dead = !!strstr(kernel, "bad"), is_stalled[stream] = !!strstr(kernel, "slow");
}

int launch(const char* kernel, long stream) {
  long parameters[8] = {[5] = stream};
  int result = fault;
  tell(0, 1, parameters, &result, kernel);
  if (!result) run(kernel, 0, 0, stream ? stream : 1);
  if (is_dead && getenv("CUDA_LAUNCH_BLOCKING")) result = fault = code_of_fault;
  return tell(1, 1, parameters, &result, kernel), result;
}
void launch_many(const char* kernel, long stream, int count) { while (count--) launch(kernel, stream); }
void launch_on_threads_stream(const char* kernel) {
  long configuration[8] = {0}, *parameters = configuration;
  int result = 0;
  tell(0, 2, &parameters, &result, kernel), run(kernel, 0, 0, 2), tell(1, 2, &parameters, &result, kernel);
}
void capture(long stream) { if ((capturing = stream)) nodes = 0, captures++; }
void replace_kernel(const char* old, const char* new) {
  for (int at = 0; at < nodes; at++) if (graph[at].kernel && !strcmp(graph[at].kernel, old)) graph[at].kernel = new;
}
void replay(long stream) {
  long parameters[2] = {0, stream};
  int result = 0;
  tell(0, 3, parameters, &result, 0);
  for (int at = 0; at < nodes; at++) run(graph[at].kernel, graph[at].mark, graph[at].value, stream ? stream : 1);
  tell(1, 3, parameters, &result, 0);
}
int synchronise(void) {
  int result = fault = is_dead ? code_of_fault : 0;
  return tell(0, 4, 0, &result, 0), tell(1, 4, 0, &result, 0), result;
}
void end_context(void) {
  if (subscriber) subscriber(0, 3, 2, &context);
  registered = 0;
  memset(is_stalled, 0, sizeof is_stalled);
}

static void* as_autograd(void* kernel) { return prctl(PR_SET_NAME, "pt_autograd_0"), launch(kernel, 0), (void*)0; }
void backward(char* kernel) {
  pthread_t thread;
  int result = 0;
  tell(0, 5, 0, &result, 0), tell(1, 5, 0, &result, 0);
  pthread_create(&thread, 0, as_autograd, kernel), pthread_join(thread, 0);
}

int cuStreamGetCaptureInfo_v2(long stream, int* status, uint64_t* id) { return *status = stream == capturing, *id = captures, 0; }
int cuThreadExchangeStreamCaptureMode(int* mode) { return 0; }
int cuMemHostRegister_v2(void* memory, size_t size, unsigned flags) {
  return refuses_marks == 1 ? 1 : (registered = memory, 0);
}
int cuMemHostGetDevicePointer_v2(void** out, void* memory, unsigned flags) {
  return *out = memory, memory != registered;
}
int cuStreamWriteValue32_v2(long stream, uint32_t* mark, uint32_t value, unsigned flags) {
  return refuses_marks || !registered ? 801 : (run(0, mark, value, stream), 0);
}
int cuMemsetD32Async(uint32_t* mark, uint32_t value, size_t count, long stream) {
  return cuStreamWriteValue32_v2(stream, mark, value, 0);
}
