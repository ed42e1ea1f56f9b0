// iohop topo: this host's hardware and its topology.
#include "topo/topo.h"
#include "cli/command.h"

static const struct option_spec topo_options[] = {
    {"json", OPTION_FLAG, 0, "Print JSON Lines instead of tables"},
    {},
};

static int run_topo_command(const struct invocation *invocation)
{
    bool as_json;
    settings_fill_struct(invocation->settings, topo_options, &as_json);
    topo_print_sections(as_json);
    return EXIT_OK;
}

const struct command topo_command = {
    .name = "topo",
    .summary = "Show CPUs, memory, mounts, PCIe links and the available features",
    .options = OPTION_TABLES(topo_options),
    .run = run_topo_command,
};
