#pragma once

// If set, memory.h's allocators call it when this thread is out of memory. If it returns, they exit with status 1.
extern thread_local void (*allocation_failure_handler)();
