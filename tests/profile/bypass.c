// Loads the recorder but, like a Go program that uses cgo, bypasses its wrappers to write and exit.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    static char data[1 << 20];
    long (*raw_syscall)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
    long fd = raw_syscall(SYS_openat, AT_FDCWD, "out", O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 16; i++)
        raw_syscall(SYS_write, fd, data, sizeof data);
    usleep(50000); // a shorter run gets no findings
    return (int)raw_syscall(SYS_exit_group, 0);
}
