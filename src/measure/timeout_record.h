// When the watchdog ends the job, the rank that timed out records the point in progress as failed, and ends the run.
// It cannot use MPI, so it appends to the results file itself, if its host has that file.
#pragma once

#include "measure/record.h"

#include <pthread.h>

// Collective. The arguments are those of rank 0; `path` is nullptr if the records are not saved.
// watchdog_set_expiry_handler(nullptr) disables it.
void timeout_record_enable(const struct group *world, const char *path, const char *run_id, bool prints_json);

// Keeps a copy of the point in progress, with `labels`. A null `point` says that there is none.
void timeout_record_set_point(const struct point *point, const struct record *labels);

// Hold this lock while writing a record. It is never granted after a timeout, so nothing follows the end record.
extern pthread_mutex_t record_output_lock;
