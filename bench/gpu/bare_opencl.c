// bare_opencl h2d|d2h BYTES COUNT: prints the bytes a second of a bare loop of copies between
// pinned memory and the first OpenCL device. Any failure ends it.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    assert(argc == 4);
    size_t size = strtoull(argv[2], NULL, 10), count = strtoull(argv[3], NULL, 10);
    int up = !strcmp(argv[1], "h2d");
    cl_platform_id platform;
    cl_device_id device;
    cl_int status = clGetPlatformIDs(1, &platform, NULL);
    status |= clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    assert(status == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem target = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
    cl_mem pinned = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, size, NULL, NULL);
    void *host = clEnqueueMapBuffer(queue, pinned, CL_TRUE, CL_MAP_WRITE, 0, size, 0, NULL, NULL, NULL);
    assert(host);
    memset(host, 1, size);
    status |= clEnqueueWriteBuffer(queue, target, CL_TRUE, 0, size, host, 0, NULL, NULL);

    double started = now();
    for (size_t i = 0; i < count; i++)
        status |= up ? clEnqueueWriteBuffer(queue, target, CL_FALSE, 0, size, host, 0, NULL, NULL)
                     : clEnqueueReadBuffer(queue, target, CL_FALSE, 0, size, host, 0, NULL, NULL);
    status |= clFinish(queue);
    assert(status == CL_SUCCESS);
    printf("%.0f\n", (double)(size * count) / (now() - started));
    return 0;
}
