// heat LOG RESULT: solves the heat equation, logs a line every 50 steps, and writes the final grid.
#include <stdio.h>

constexpr int EDGE = 512;
constexpr int STEP_COUNT = 6000;
static double grids[2][EDGE][EDGE];

static void advance_grid(double from[EDGE][EDGE], double to[EDGE][EDGE])
{
    from[EDGE / 2][EDGE / 2] = 100;
    for (int y = 1; y < EDGE - 1; y++)
        for (int x = 1; x < EDGE - 1; x++)
            to[y][x] = 1e-6 + (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4;
}

int main(int, char **argv)
{
    FILE *log = fopen(argv[1], "w"), *result = fopen(argv[2], "w");
    if (!log || !result)
        return 1;
    for (int step = 0; step < STEP_COUNT; step++) {
        advance_grid(grids[step % 2], grids[1 - step % 2]);
        if (step % 50 == 0) {
            fprintf(log, "%d %g\n", step, grids[0][EDGE / 2][EDGE / 2 + 8]);
            fflush(log);
        }
    }
    return fwrite(grids[0], sizeof grids[0], 1, result) != 1 || fclose(result) || fclose(log);
}
