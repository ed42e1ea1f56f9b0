// The sections of the text report of results.
#pragma once

#include "measure/point.h"

// Prints a table for each hop of a check on one node, with a row for each step.
void check_print_tables(const struct point_list *points, FILE *out);

// Prints the common parameters, a row for each point with its varying parameters, and the notes.
void sweep_print_table(const struct point_list *points, FILE *out);

// Prints a column for each API and a row for each workload, if `points` compare MPI-IO or HDF5 with another API.
void layers_print_table(const struct point_list *points, FILE *out);

// Prints the NIC configuration of each distinct endpoint of `points`, or nothing if there are more than 16.
void net_print_endpoints(const struct point_list *points, FILE *out);

// Prints a matrix of the all-pairs points for each combination of the varying parameters. Returns false if none exist.
bool net_print_matrices(const struct point_list *points, FILE *out);

// Prints each "ranking" record: the fastest protocol at each size, and the crossovers.
void net_print_rankings(const struct record_list *records, FILE *out);

void whatif_print_text(const struct record_list *records, FILE *out);
