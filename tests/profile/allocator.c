// An allocator that does I/O while holding its lock, as some do to read their configuration. A recorder that called
// malloc would deadlock in it.
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#pragma GCC visibility push(default)

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_allocator(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&mutex);
    close(open("/dev/null", O_RDONLY));
    pthread_setcancelstate(cancel_state, NULL);
}

static void *unlock_allocator(void *result)
{
    pthread_mutex_unlock(&mutex);
    return result;
}

void *malloc(size_t size)
{
    lock_allocator();
    return unlock_allocator(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    lock_allocator();
    return unlock_allocator(__libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
    lock_allocator();
    return unlock_allocator(__libc_realloc(old, size));
}
