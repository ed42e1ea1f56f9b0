// A mock of the libcufile functions that io_cufile.c calls. It behaves like libcufile without a GPU driver.
#include <stdint.h>
#include <unistd.h>

#pragma GCC visibility push(default)

int64_t cuFileHandleRegister(intptr_t *handle, const int *descriptor)
{
    *handle = descriptor[2];
    return 0;
}

ssize_t cuFileWrite(intptr_t handle, const char *buffer, size_t size, off_t offset, off_t buffer_offset)
{
    return pwrite((int)handle, buffer + buffer_offset, size, offset);
}

ssize_t cuFileRead(intptr_t handle, char *buffer, size_t size, off_t offset, off_t buffer_offset)
{
    return pread((int)handle, buffer + buffer_offset, size, offset);
}
