// Writes and reads "out" through cufile.c.
#include "cases.h"

#include <stdint.h>

int64_t cuFileHandleRegister(intptr_t *handle, const int *descriptor);
ssize_t cuFileWrite(intptr_t handle, const char *buffer, size_t size, off_t offset, off_t buffer_offset);
ssize_t cuFileRead(intptr_t handle, char *buffer, size_t size, off_t offset, off_t buffer_offset);

int main()
{
    static char data[8192];
    intptr_t handle;
    assert_true(!cuFileHandleRegister(&handle, (int[6]){1, 0, create_file("out")}));
    assert_true(cuFileWrite(handle, data, 4096, 0, 0) == 4096 && cuFileRead(handle, data, 8192, 96, 0) == 4000);
    return 0;
}
