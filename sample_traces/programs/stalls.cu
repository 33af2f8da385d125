// Four kernels with one planted fault each. A line that ends in a kernel's name may get its stalls.
//
// Usage: stalls plain|streams|graph|reset|marked ROUNDS. It prints how many kernels it ran.
// `marked` puts all rounds after the tenth in the range `late`, and after cudaProfilerStart.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int THREADS = 256, BLOCKS = 1024, WORDS = 1 << 27, SPILLED = 512;

#define CHECK(call)                                                  \
  if (cudaError_t error = (call)) {                                  \
    fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));   \
    exit(1);                                                         \
  }

extern "C" __global__ void scattered(const unsigned *table, unsigned *out, int turns) {
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x, at = id, sum = 0;
#pragma unroll 1
  for (int turn = 0; turn < turns; turn++) {
    at = at * 1664525u + 1013904223u;
    unsigned value = table[at >> 5];  // scattered
    sum += value * value;             // scattered
  }
  out[id] = sum;
}

extern "C" __global__ void conflicts(const unsigned *table, unsigned *out, int turns) {
  __shared__ volatile unsigned tile[32 * 32];
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  for (int i = threadIdx.x; i < 32 * 32; i += blockDim.x) tile[i] = i;
  __syncthreads();
#pragma unroll 1
  for (int turn = 0; turn < 16 * turns; turn++) {
    unsigned value = tile[threadIdx.x % 32 * 32 + turn % 32];  // conflicts
    sum += value * value;                                      // conflicts
  }
  out[id] = sum;
}

// The array is too large for registers, and is indexed at run time.
extern "C" __global__ void spill(const unsigned *table, unsigned *out, int turns) {
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x, sum = 0, kept[SPILLED];
#pragma unroll 1
  for (int i = 0; i < SPILLED; i++) kept[i] = id + i;
  unsigned at = id;
#pragma unroll 1
  for (int turn = 0; turn < 2 * turns; turn++) {
    at = at * 1664525u + 1013904223u;
    unsigned value = kept[at >> 23];  // spill
    sum += value * value;             // spill
  }
  out[id] = sum;
}

extern "C" __global__ void divergent(const unsigned *table, unsigned *out, int turns) {
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x, sum = id;
  if (threadIdx.x == 0) {
#pragma unroll 1
    for (int turn = 0; turn < 256 * turns; turn++) sum = sum * sum + turn;
  }
  __syncthreads();  // divergent
  out[id] = sum;    // divergent
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
  const char *mode = arguments[1];
  int rounds = atoi(arguments[2]), launched = 0;
  bool is_graph = !strcmp(mode, "graph"), has_streams = !strcmp(mode, "streams");
  void (*kernels[])(const unsigned *, unsigned *, int) = {scattered, conflicts, spill, divergent};
  unsigned *table, *out;
  cudaStream_t streams[4];
  CHECK(cudaMalloc(&table, sizeof *table * WORDS));
  CHECK(cudaMalloc(&out, sizeof *out * BLOCKS * THREADS * 4));
  CHECK(cudaMemset(table, 1, sizeof *table * WORDS));
  for (cudaStream_t &stream : streams) CHECK(cudaStreamCreate(&stream));
  // Few blocks leave room for the other streams' kernels.
  int blocks = has_streams ? 16 : BLOCKS;
  auto launch_all = [&] {
    for (int i = 0; i < 4; i++)
      kernels[i]<<<blocks, THREADS, 0, streams[has_streams ? i : 0]>>>(
          table, out + i * BLOCKS * THREADS, 256);
    CHECK(cudaGetLastError());
  };
  cudaGraphExec_t runnable = nullptr;
  if (is_graph) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    launch_all();
    CHECK(cudaStreamEndCapture(streams[0], &graph));
    CHECK(cudaGraphInstantiate(&runnable, graph, 0));
  }
  for (int round = 0; round < rounds; round++, launched += 4) {
    if (round == 10 && !strcmp(mode, "marked")) {
      nvtxRangePushA("late");
      CHECK(cudaProfilerStart());
    }
    if (is_graph) {
      CHECK(cudaGraphLaunch(runnable, streams[0]));
    } else {
      launch_all();
    }
    CHECK(cudaDeviceSynchronize());
  }
  if (!strcmp(mode, "reset")) CHECK(cudaDeviceReset());
  printf("%d\n", launched);
}
