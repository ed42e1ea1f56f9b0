// Results divided into runs, sweeps and hops, for the sections of the results page. It borrows the records.
#pragma once

#include "report/page/page.h"
#include "report/variation.h"

struct results_run {
    const char *name;
    const char *prefix;             // "NAME: " if there are several runs, or else ""
    const struct run_record *start; // has no members if the run record is missing
    struct record_list records;     // a slice of the view's records
    bool is_cluster_check;          // a multi-node check, whose points are in neither `sweeps` nor `hops`
};

struct results_view {
    const struct record_list *records;
    struct {
        LIST_MEMBERS(struct results_run);
    } runs;
    struct point_groups sweeps; // the points of all runs, by test and step
    struct point_groups hops;   // those of checks, by hop and path
};

struct results_view results_create_view(const struct record_list *records);
void results_free_view(struct results_view *results);

// Analyzes `points`, which must be in record order, with their run as a dimension.
struct variation results_analyze_points(const struct results_view *results, const struct point_list *points);

// Returns the heading for the hop or test `name`.
const char *results_get_display_name(const char *name);

// Adds each distinct reason and note of `points`.
void page_add_point_notes(struct page *page, const struct point_list *points);
