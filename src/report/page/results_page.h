// The HTML report of saved results.
#pragma once

#include "report/page/page.h"

struct page *page_create_from_results(const struct record_list *records);
