// The library's constructor and destructor, and the process entry's state at fork, exec and exit.
#pragma once

#include "profile/native/layout.h"

// Call at exit, and before and after exec of `exec_path`.
void lifecycle_set_process_state(enum process_state state, const char *exec_path);
