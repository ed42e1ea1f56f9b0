// Reports of result records.
#pragma once

#include "measure/record.h"
#include "report/report.h"

// Prints a table for each sweep or the summary of a check, then the verdicts.
void results_print_text(const struct record_list *records, FILE *out);

typedef bool results_report_writer(const struct report *report, const struct record_list *records, struct error *err);

// Writes a row for each point, and a column for each parameter and metric.
[[nodiscard]] results_report_writer results_write_csv_report;

// Writes the text format of the node exporter's textfile collector.
[[nodiscard]] results_report_writer results_write_prometheus_metrics;
