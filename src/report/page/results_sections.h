// The sections of the results page. Each adds nothing if the results have nothing for it.
#pragma once

#include "report/page/results_view.h"

void page_add_data_path_section(struct page *page, const struct results_view *results);
void page_add_cluster_sections(struct page *page, const struct results_run *run);
void page_add_hop_section(struct page *page, const struct results_view *results, const struct point_list *points);
void page_add_sweep_section(struct page *page, const struct results_view *results, const struct point_list *points);
void page_add_method_section(struct page *page, const struct results_view *results);

// Returns one sentence with the sweep's best result. Interned.
const char *sweep_format_summary(const struct results_view *results, const struct point_list *points);
