// This host's hardware, its topology, and the features that are available on it.
#pragma once

// Prints every section to standard output, as tables or as JSON Lines.
void topo_print_sections(bool as_json);
