// The HTML report of a profile or a Darshan log.
#pragma once

#include "profile/collection.h"
#include "report/page/page.h"

// A section that the caller supplies, shown before the findings.
struct profile_page_preface {
    const char *title, *text;
    struct report_table *table; // the page takes ownership
};

// `preface` may be nullptr.
[[nodiscard]] struct page *page_create_from_profile(const struct profile *profile,
                                                    const struct profile_page_preface *preface, struct error *err);
struct page *page_create_from_jobs(const struct profile_collection *jobs);
