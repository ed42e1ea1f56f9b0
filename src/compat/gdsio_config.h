// Parses gdsio's command line.
#pragma once

#include "compat/gdsio_options.h"

// Parses flags, or the path of a job file. For -h, prints the help and exits. Free `config` even if this fails.
[[nodiscard]] bool gdsio_config_parse_arguments(int argc, char **argv, struct gdsio_config *config, struct error *err);
void gdsio_config_free(struct gdsio_config *config);
