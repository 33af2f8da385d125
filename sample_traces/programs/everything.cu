// Named streams and threads, an event, a pool, a graph, and NVTX with every payload type.
// 4 + 4 + 3 x 2 = 14 kernels; 2 copies and 1 + 3 memsets, of 1 MiB each.
#include <nvtx3/nvToolsExtCudaRt.h>
#include <unistd.h>

#include <thread>

#include "markers.h"

const int n = 1 << 18;
const size_t bytes = n * sizeof(float);

template <int Factor> __global__ void scale(float *x) {
  x[blockIdx.x * blockDim.x + threadIdx.x] *= Factor;
}

template <int Factor> void work(const char *name, cudaStream_t stream, float *x) {
  nvtxNameOsThreadA(gettid(), name);
  nvtxRangePushA(name);
  for (int i = 0; i < 4; i++) scale<Factor><<<n / 256, 256, 0, stream>>>(x);
  nvtxRangePop();
}

void replay_graph(cudaStream_t stream, float *x) {
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMemsetAsync(x, 0, bytes, stream);
  scale<5><<<n / 256, 256, 0, stream>>>(x);
  scale<7><<<n / 256, 256, 0, stream>>>(x);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&runnable, graph);
  nvtxRangePushA("graph");
  for (int i = 0; i < 3; i++) cudaGraphLaunch(runnable, stream);
  nvtxRangePop();
}

int main() {
  nvtxRangePushA("main");  // before CUDA starts
  cudaStream_t left, right;
  cudaEvent_t done;
  float *pinned, *x, *pooled;
  cudaStreamCreate(&left);
  cudaStreamCreate(&right);
  nvtxNameCudaStreamA(left, "left");
  nvtxNameCudaStreamA(right, "right");
  cudaEventCreate(&done);
  cudaMallocHost(&pinned, bytes);
  cudaMalloc(&x, bytes);
  cudaMallocAsync(&pooled, bytes, right);
  cudaMemcpyAsync(x, pinned, bytes, cudaMemcpyHostToDevice, left);
  cudaMemsetAsync(pooled, 0, bytes, right);

  std::thread first(work<2>, "first", left, x), second(work<3>, "second", right, pooled);
  first.join();
  second.join();
  cudaEventRecord(done, right);
  cudaStreamWaitEvent(left, done);
  cudaFreeAsync(pooled, right);
  replay_graph(left, x);
  cudaMemcpyAsync(pinned, x, bytes, cudaMemcpyDeviceToHost, left);
  cudaDeviceSynchronize();

  emit_every_marker();
  cudaFree(x);
  cudaFreeHost(pinned);
  nvtxRangePop();
  return cudaGetLastError();
}
