// start_children ENVIRONMENT METHOD: changes its environment, and starts a child that writes "out" and prints its own
// environment. Then it prints its own.
#define _GNU_SOURCE
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

enum { THREAD_COUNT = 4, CALLS_PER_THREAD = 5 };

#define WRITE_COMMAND "/bin/dd if=/dev/zero of=out oflag=append conv=notrunc bs=1000 count=1 status=none"
#define COMMAND WRITE_COMMAND "; /usr/bin/env"

static void change_environment(const char *change)
{
    clearenv();
    if (!strcmp(change, "preload"))
        setenv("LD_PRELOAD", "libm.so.6", 1);
    for (int i = 0; !strcmp(change, "large") && i < 5000; i++) {
        char name[16];
        sprintf(name, "V%d", i);
        setenv(name, "", 1);
    }
}

static void *run_commands(void *unused)
{
    for (int i = 0; i < CALLS_PER_THREAD; i++)
        if (system(WRITE_COMMAND))
            exit(1);
    return unused;
}

static int start_child(const char *method)
{
    char *arguments[] = {"/bin/sh", "-c", COMMAND, NULL};
    int status = 0;
    if (!strcmp(method, "system")) {
        status = system(COMMAND);
    } else if (!strcmp(method, "popen")) {
        status = pclose(popen(COMMAND, "w"));
    } else if (!strcmp(method, "wordexp")) {
        status = wordexp("$(" WRITE_COMMAND ")", &(wordexp_t){0}, 0);
    } else if (!strcmp(method, "threads")) {
        pthread_t threads[THREAD_COUNT];
        for (int i = 0; i < THREAD_COUNT; i++)
            pthread_create(&threads[i], NULL, run_commands, NULL);
        for (int i = 0; i < THREAD_COUNT; i++)
            pthread_join(threads[i], NULL);
    } else if (!strcmp(method, "posix_spawn")) {
        return posix_spawn(NULL, *arguments, NULL, NULL, arguments, environ) || wait(&status) < 0 || status;
    } else if (!strcmp(method, "syscall")) {
        if (!fork())
            _exit((int)syscall(SYS_execve, *arguments, arguments, environ));
        wait(&status);
    } else {
        if (!vfork())
            _exit(execv(*arguments, arguments));
        wait(&status);
    }
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    change_environment(argv[1]);
    int status = start_child(argv[2]);
    for (char **variable = environ; variable && *variable; variable++)
        printf("parent: %s\n", *variable);
    return status != 0;
}
