// Shared by the programs with an injected fault. Each runs in the current directory as PROGRAM faulty|repaired AMOUNT.
// The source line that the finding must name ends with "// injected fault".
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int KIB = 1024;
constexpr int MIB = 1024 * KIB;

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

[[maybe_unused]] alignas(4096) static char block[MIB] = {1};

// Maps `index` through a pseudorandom permutation of [0, count). `count` must be a power of two.
static inline long permute_index(long index, long count)
{
    return index * (index + 1) / 2 * 40503 % count;
}

static void run_workload(bool /* repaired */, long /* amount */);

#ifndef INJECTED_MPI
int main(int argc, char **argv)
{
    CHECK(argc == 3);
    run_workload(!strcmp(argv[1], "repaired"), strtol(argv[2], nullptr, 10));
    return 0;
}
#endif
