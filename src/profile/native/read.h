// The reader of native profiles, finished or still being recorded.
#pragma once

#include "profile/model.h"

extern const struct profile_reader native_reader;
