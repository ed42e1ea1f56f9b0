#include "topo/topo.h"

#include "report/table.h"
#include "topo/section.h"

static const struct {
    const char *record_type, *title;
    void (*list_rows)(struct topo_section *section);
} sections[] = {
    {"cpu", "CPUs", topo_list_cpus},
    {"numa", "NUMA nodes", topo_list_numa_nodes},
    {"mount", "Mounts", topo_list_mounts},
    {"pci", "PCIe devices", topo_list_pci_devices},
    {"gpu", "GPUs", topo_list_gpus},
    {"port", "InfiniBand and RoCE ports", topo_list_ports},
    {"feature", "Engines and plug-ins", topo_list_features},
};

void topo_print_sections(bool as_json)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct topo_section section = {sections[i].record_type, as_json ? nullptr : table_create_empty()};
        sections[i].list_rows(&section);
        if (as_json)
            continue;
        printf("%s%s%s\n", i ? "\n" : "", sections[i].title, section.row_count ? "" : ": none");
        table_print_and_free(section.table, stdout, 2);
    }
}
