// bare_cuda h2d|d2h BYTES COUNT: prints the bytes a second of a bare loop of asynchronous copies
// between pinned memory and the first GPU, by the GPU's events. Any failure ends it.
#include <assert.h>
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#undef cuEventElapsedTime // the name that every driver has
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

int main(int argc, char **argv)
{
    enum { WARM_UP = 4 };
    assert(argc == 4);
    size_t size = strtoull(argv[2], NULL, 10), count = strtoull(argv[3], NULL, 10);
    int up = !strcmp(argv[1], "h2d");
    CUdevice device;
    CUcontext context;
    CUstream stream;
    CUevent start, end;
    CUdeviceptr target;
    void *host;
    int failed = cuInit(0) || cuDeviceGet(&device, 0) || cuDevicePrimaryCtxRetain(&context, device) ||
                 cuCtxSetCurrent(context) || cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) ||
                 cuEventCreate(&start, 0) || cuEventCreate(&end, 0) || cuMemAlloc(&target, size) ||
                 cuMemHostAlloc(&host, size, CU_MEMHOSTALLOC_PORTABLE);
    for (size_t i = 0; !failed && i < WARM_UP + count; i++)
        failed = (i == WARM_UP && cuEventRecord(start, stream)) ||
                 (up ? cuMemcpyHtoDAsync(target, host, size, stream) : cuMemcpyDtoHAsync(host, target, size, stream));
    failed = failed || cuEventRecord(end, stream);
    while (!failed && cuEventQuery(end) == CUDA_ERROR_NOT_READY)
        continue;
    float milliseconds;
    failed = failed || cuEventElapsedTime(&milliseconds, start, end);
    assert(!failed);
    printf("%.0f\n", (double)(size * count) / milliseconds * 1e3);
    return 0;
}
