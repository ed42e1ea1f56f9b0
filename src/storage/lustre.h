// A file's Lustre striping, for a point.
#pragma once

#include "machine/lustre.h"
#include "measure/record_types.h"

// Both fill the empty striping->components, and leave it empty if the layout is missing or unrecognized.
[[nodiscard]] bool lustre_read_striping(int fd, struct striping_record *striping);
[[nodiscard]] bool lustre_decode_striping(const void *layout, size_t size, struct striping_record *striping);
