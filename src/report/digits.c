#include "report/digits.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

static const uint32_t powers_of_ten[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};

static int count_digits(uint64_t value)
{
    int count = 1;
    for (; value >= 10000; value /= 10000)
        count += 4;
    return count + (value >= 10) + (value >= 100) + (value >= 1000);
}

static char *write_number(char *buffer, bool negative, uint64_t scaled_integer, int width, int decimals)
{
    int length = negative + MAX(count_digits(scaled_integer), decimals + 1) + (decimals > 0);
    char *end = buffer + MAX(length, width), *cursor = end;
    for (int i = 0; i < decimals; i++, scaled_integer /= 10)
        *--cursor = '0' + scaled_integer % 10;
    if (decimals)
        *--cursor = '.';
    do
        *--cursor = '0' + scaled_integer % 10;
    while (scaled_integer /= 10);
    if (negative)
        *--cursor = '-';
    while (cursor > buffer)
        *--cursor = ' ';
    return end;
}

char *digits_write_unsigned(char *buffer, uint64_t value, int width)
{
    return write_number(buffer, false, value, width, 0);
}

char *digits_write_signed(char *buffer, int64_t value, int width)
{
    return write_number(buffer, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, width, 0);
}

char *digits_write_scaled(char *buffer, uint64_t value, int decimals)
{
    return write_number(buffer, false, value, 0, decimals);
}

char *digits_write_fixed(char *buffer, double value, int width, int decimals)
{
    double magnitude = fabs(value), scale = powers_of_ten[decimals];
    double scaled = magnitude * scale, scaled_integer = (double)(uint64_t)(scaled < 0x1p40 ? scaled + 0.5 : 0);

    // Below 2^40 the rounding error of `scaled` is at most 2^-14, so it rounds like the exact value unless its fraction
    // is that close to 0.5. Those cases fall back to sprintf.
    if (!(fabs(scaled - scaled_integer) < 0.5 - 0x1p-13))
        return buffer + sprintf(buffer, "%*.*f", width, decimals, value);
    return write_number(buffer, signbit(value), (uint64_t)scaled_integer, width, decimals);
}
