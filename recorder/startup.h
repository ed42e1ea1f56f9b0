// Attaches the process to the spool and creates its entry.
#pragma once

#include "stdio_vtable.h"

// Starts recording, or waits for the thread that is starting it, and returns whether the process is recording. The
// first start in a program installs `hooks`.
bool startup_begin_recording(const struct stdio_functions *hooks);
