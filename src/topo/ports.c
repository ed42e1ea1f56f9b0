// The section of `iohop topo` on InfiniBand and RoCE ports.
#include "topo/section.h"

#include "base/text.h"
#include "base/units.h"
#include "net/port.h"

static void add_port_row(struct topo_section *section, const struct rdma_port *port)
{
    AUTO_FREE char *remark = port->is_management ? xstrdup("management only")
                             : port->emulated    ? xstrdup("emulated")
                                                 : nullptr;
    struct pci_device pci;
    double pci_ceiling =
        *port->pci_address && pci_read_device(port->pci_address, &pci) ? pci_get_link_ceiling(pci.bottleneck_link) : 0;
    if (port->active && pci_ceiling > 0 && pci_ceiling < port->rate)
        text_append(&remark, ", ", "PCIe limits it to %s", format_bit_rate(pci_ceiling).text);
    AUTO_FREE_LIST struct value_map errors = port_read_error_counters(port, nullptr);
    LIST_FOR_EACH(&errors, counter)
        text_append(&remark, ", ", "%s %s", counter->name, counter->value.text);
    double rate = port->active ? port->rate : 0;
    TOPO_ADD_ROW(section, {"name", "port", value_from_string(port->name)},
                 {"layer", "layer", value_from_string(port->link_layer)},
                 {"state", "state", value_from_string(port->state)},
                 {"ceiling", nullptr, topo_make_positive_value(rate)},
                 {"rate", "rate", value_from_string(rate > 0 ? format_bit_rate(rate).text : nullptr)},
                 {"numa", "NUMA", topo_make_index_value(port->numa_node), SHOW_NUMBER},
                 {"address", "address", value_from_string(*port->pci_address ? port->pci_address : nullptr)},
                 {"errors", .map = &errors}, {"remark", "", value_from_string(remark)});
}

void topo_list_ports(struct topo_section *section)
{
    struct rdma_port_list ports = port_list_rdma_ports();
    for (size_t i = 0; i < ports.count; i++)
        add_port_row(section, &ports.entries[i]);
    free(ports.entries);
}
