// Slurm hostlist syntax: "node3,node[10-14]".
#pragma once

#include "measure/value.h"

// Sorts `hosts` in place, and lists each distinct name once. Interned.
const char *hostlist_format(struct string_list *hosts);
