// Three steps finish. In the fourth, a kernel waits for a flag that nothing sets, two kernels and a
// copy queue up behind it, and the main thread waits for them. Another stream finishes its work.
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

__global__ void compute(float *x) { x[threadIdx.x] += 1; }

__global__ void wait_for_flag(volatile int *flag, int wanted) {
  while (*flag != wanted) continue;
}

int main() {
  cudaStream_t work, side;
  float *x, *y, *result;
  int *flag;
  cudaStreamCreate(&work);
  cudaStreamCreate(&side);
  nvtxNameOsThreadA(gettid(), "main");
  cudaMalloc(&x, 1024);
  cudaMalloc(&y, 1024);
  cudaMalloc(&flag, sizeof *flag);
  cudaMallocHost(&result, 1024);
  cudaMemset(flag, 0, sizeof *flag);
  for (int step = 0; step < 4; step++) {
    nvtxRangePushA("step");
    compute<<<1, 256, 0, work>>>(x);
    nvtxRangePushA("exchange");
    wait_for_flag<<<1, 1, 0, work>>>(flag, step == 3);
    nvtxRangePop();
    nvtxRangePushA("update");
    compute<<<1, 256, 0, work>>>(x);
    compute<<<1, 256, 0, work>>>(x);
    cudaMemcpyAsync(result, x, 1024, cudaMemcpyDeviceToHost, work);
    nvtxRangePop();
    compute<<<1, 256, 0, side>>>(y);
    cudaStreamSynchronize(work);
    nvtxRangePop();
  }
}
