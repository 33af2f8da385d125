// Does what its arguments say, in order, on a real GPU.
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

__global__ void empty() {}

__global__ void spin(long nanoseconds) {
  long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

static void check() {
  if (cudaError_t error = cudaGetLastError()) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    _exit(99);
  }
}

static void show_crash(int number) {
  void *frames[64];
  backtrace_symbols_fd(frames, backtrace(frames, 64), STDERR_FILENO);
  signal(number, SIG_DFL);
  raise(number);
}

static long unix_ns() { return std::chrono::system_clock::now().time_since_epoch().count(); }

static std::atomic<bool> threads_stop;
static std::vector<std::thread> threads;

// With graphs, it builds a new one now and then.
static void keep_launching(bool with_graphs) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaGraphExec_t runnable = nullptr;
  for (long turn = 0; !threads_stop; turn++) {
    if (with_graphs && turn % 50 == 0) {
      cudaGraph_t graph;
      if (runnable) cudaGraphExecDestroy(runnable);
      cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
      for (int i = 0; i < 3; i++) empty<<<1, 1, 0, stream>>>();
      cudaStreamEndCapture(stream, &graph);
      cudaGraphInstantiate(&runnable, graph);
      cudaGraphDestroy(graph);
    }
    for (int i = 0; i < 5; i++)
      if (runnable) cudaGraphLaunch(runnable, stream);
      else empty<<<1, 1, 0, stream>>>();
    cudaStreamSynchronize(stream);
    check();
    // As PyTorch does, it spends much time in calls that are not recorded.
    for (int i = 0, device; i < 500; i++) cudaGetDevice(&device);
  }
}

// The wait is for no GPU operation, so no record tells when it will end.
static void wait_for_host_function(long milliseconds) {
  auto nap = [](void *duration) { usleep((long)duration * 1000); };
  cudaLaunchHostFunc(cudaStreamPerThread, nap, (void *)milliseconds);
  cudaStreamSynchronize(cudaStreamPerThread);
}

static void *agent_function(const char *name) {
  return dlsym(dlopen(getenv("GPUTRACE_LIBRARY"), RTLD_NOW), name);
}

// Eight threads each launch that many, with 100 quick calls after each. This one keeps flushing.
static void launch_among_flushes(long launches) {
  auto flush = (void (*)())agent_function("gputrace_flush");
  std::atomic<int> running{8};
  std::thread launchers[8];
  for (auto &launcher : launchers)
    launcher = std::thread([&] {
      for (long n = launches; n--;) {
        empty<<<1, 1, 0, cudaStreamPerThread>>>();
        for (int i = 0; i < 100; i++) cudaPeekAtLastError();
      }
      cudaStreamSynchronize(cudaStreamPerThread);
      running--;
    });
  while (running) flush();
  for (auto &launcher : launchers) launcher.join();
}

static void cycle(long count, const char *options) {
  auto attach = (int (*)(const char *))agent_function("gputrace_attach");
  auto detach = (void (*)(double))agent_function("gputrace_detach");
  while (count--) {
    if (attach(options)) exit(98);
    spin<<<1, 1>>>(1000);
    usleep(1000);
    detach(2);
    check();
  }
}

static void tick_for(long milliseconds) {
  for (long end = unix_ns() + milliseconds * 1000000; unix_ns() < end; usleep(2000))
    empty<<<1, 1>>>();
}

int main(int, char **words) {
  setlinebuf(stdout);
  signal(SIGSEGV, show_crash);
  void *memory;
  cudaMalloc(&memory, 4);
  cudaFuncAttributes loaded;  // loading a kernel later would wait for those that run
  cudaFuncGetAttributes(&loaded, empty);
  cudaFuncGetAttributes(&loaded, spin);
  for (words++; *words; check()) {
    std::string word = *words++;
    auto number = [&] { return atol(*words++); };
    if (word == "launch") for (long n = number(); n--;) empty<<<1, 1>>>();
    else if (word == "spin") spin<<<1, 1>>>(number() * 1000000);
    else if (word == "queue") for (long n = number(); n--;) spin<<<1, 1>>>(20000000);
    else if (word == "tick") tick_for(number());
    else if (word == "sync") cudaDeviceSynchronize();
    else if (word == "flood") for (long n = number(); n--;) spin<<<1, 1>>>(2000000);
    else if (word == "copy") cudaMemcpy(&loaded, memory, 4, cudaMemcpyDeviceToHost);
    else if (word == "free") cudaFree(memory);
    else if (word == "reset") cudaDeviceReset();
    else if (word == "start") cudaProfilerStart();
    else if (word == "stop") cudaProfilerStop();
    else if (word == "push") nvtxRangePushA(*words++);
    else if (word == "pop") nvtxRangePop();
    else if (word == "threads" || word == "graph-threads")
      for (int i = 0; i < 4; i++) threads.emplace_back(keep_launching, word != "threads" && i < 2);
    else if (word == "waiter") threads.emplace_back(wait_for_host_function, number());
    else if (word == "join") for (auto &thread : threads) threads_stop = true, thread.join();
    else if (word == "cycle") { long count = number(); cycle(count, *words++); }
    else if (word == "flushes") launch_among_flushes(number());
    else if (word == "alarm") alarm(number());
    else if (word == "sleep") usleep(number() * 1000);
    else if (word == "time") printf("%ld\n", unix_ns());
    else if (word == "_exit") _exit(number());
    else if (word == "raise") raise(number());
    else abort();
  }
}
