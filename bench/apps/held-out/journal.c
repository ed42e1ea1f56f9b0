// journal FILE slow|fixed: appends lines to a log that it opens for each line, or once.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

[[gnu::noinline]] static void append_line(const char *path, bool keeps_open)
{
    static FILE *file;
    if (!file && !(file = fopen(path, "a")))
        abort();
    fputs("request served\n", file);
    if (keeps_open)
        return;
    fclose(file);
    file = nullptr;
}

int main(int, char **argv)
{
    for (int index = 0; index < 300000; index++)
        append_line(argv[1], !strcmp(argv[2], "fixed"));
}
