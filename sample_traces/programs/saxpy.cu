// y = a x + y, ten times: 10 kernels, 2 copies to the device and 1 back, of 4 MiB each.
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <vector>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
  const int n = 1 << 20, block = 256;
  const size_t bytes = n * sizeof(float);
  std::vector<float> host(n, 1.f);
  float *x, *y;
  cudaMalloc(&x, bytes);
  cudaMalloc(&y, bytes);

  nvtxRangePushA("upload");
  cudaMemcpy(x, host.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(y, host.data(), bytes, cudaMemcpyHostToDevice);
  nvtxRangePop();

  nvtxRangePushA("compute");
  for (int i = 0; i < 10; i++) saxpy<<<n / block, block>>>(n, 2.f, x, y);
  cudaDeviceSynchronize();
  nvtxRangePop();

  nvtxRangePushA("download");
  cudaMemcpy(host.data(), y, bytes, cudaMemcpyDeviceToHost);
  nvtxRangePop();

  cudaFree(x);
  cudaFree(y);
  printf("y[0] = %g\n", host[0]);
  return host[0] != 21;
}
