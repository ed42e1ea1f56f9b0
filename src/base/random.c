#include "base/random.h"

#include <stdlib.h>
#include <unistd.h>

uint64_t random_get_entropy()
{
    uint64_t value;
    if (getentropy(&value, sizeof value) != 0)
        abort(); // only before Linux 3.17
    return value;
}
