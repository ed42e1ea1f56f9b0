// How records name the devices that took part.
#pragma once

#include "machine/device.h"
#include "measure/record.h"

struct device_record device_create_record(const struct device *device);

// Appends to `point->devices`, with a note if `device` is not a GPU or other programs are using it.
void point_add_device(struct point *point, const struct device *device);
