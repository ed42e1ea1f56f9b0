// gdsio's request sources. Their context is a gdsio_job_plan.
#pragma once

#include "storage/request_source.h"

// The measured requests, and the writes that fill the holes of each thread's range.
extern const struct request_source gdsio_source, gdsio_hole_source;
