// Compares each GPU of a check with its PCIe link's ceiling and with its siblings (GPUs of the same model).
#pragma once

#include "measure/record.h"

// Returns verdicts on the points of HOP_GPU in `records`.
struct record_list gpu_compute_verdicts(const struct record_list *records);
