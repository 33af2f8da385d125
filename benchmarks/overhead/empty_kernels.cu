// Launches a burst of empty kernels for each line on a pipe, and answers with the nanoseconds a
// launch, the nanoseconds lost in pauses of over a millisecond, its peak memory and its pid.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sys/resource.h>
#include <unistd.h>

__global__ void empty() {}

static long now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

int main(int, char **paths) {
  FILE *orders = fopen(paths[1], "r"), *answers = fopen(paths[2], "w");
  for (long launches; fscanf(orders, "%ld", &launches) == 1; fflush(answers)) {
    long start = now(), last = start, paused = 0;
    for (long i = 1; i <= launches; i++) {
      empty<<<1, 1>>>();
      if (i % 16) continue;
      long gap = now() - last;
      last += gap;
      if (gap > 1000000) paused += gap;
    }
    if (cudaError_t error = cudaDeviceSynchronize()) return fputs(cudaGetErrorString(error), stderr), 1;
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    fprintf(answers, "%f %ld %ld %d\n", double(now() - start) / launches, paused,
            usage.ru_maxrss * 1024, getpid());
  }
}
