// The recorder sees a Python program's calls come from the interpreter. The samples show from which lines they came.
#pragma once

#include "profile/model.h"

// Gives each activity of a Python process the site at which most time was sampled in such calls, or none.
void python_sites_replace_native(struct profile *profile);
