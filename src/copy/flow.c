#include "copy/flow.h"

#include "measure/device_record.h"
#include "measure/point.h"

bool flow_find_path(const struct copy_flow *flow, struct device_path *path, struct error *err)
{
    if (flow->peer)
        return device_connect_peer(flow->device, flow->peer, path, err);
    *path = device_find_path_from_node(flow->device, flow->node);
    return true;
}

const char *flow_format_name(const struct copy_flow *flow)
{
    const char *device = flow->device->label;
    return flow->peer      ? text_intern_format("%s to %s", device, flow->peer->label)
           : flow->to_host ? text_intern_format("%s to node %d", device, flow->node)
                           : text_intern_format("node %d to %s", flow->node, device);
}

void flow_record_path(const struct copy_flow *flow, const struct device_path *path, struct point *point)
{
    point_add_device(point, flow->device);
    if (flow->peer)
        point_add_device(point, flow->peer);

    point->hops.is_present = true;
    AUTO_FREE char *links = nullptr;
    for (int i = 0; i < path->hop_count; i++) {
        struct device_hop hop = path->hops[flow->to_host ? path->hop_count - 1 - i : i];
        *LIST_APPEND(&point->hops) = (struct device_hop_record){link_type_names[hop.type], hop.distance};
        text_append(&links, "+", "%s", link_type_get_display_name(hop.type));
    }
    point->distance = path->distance;
    point->route = flow_format_name(flow);
    if (links)
        point->route = text_intern_format("%s (%s, distance %d)", point->route, links, path->distance);
    if (device_path_has_link_type(path, LINK_STAGED))
        point_add_note(point, "staged: the devices have no direct access to each other, so the "
                              "data passes through host memory");
}

static struct link_width_record describe_pci_link(struct pci_link link)
{
    AUTO_FREE char *name = pci_format_link(link);
    return (struct link_width_record){text_intern(name), link.gigatransfers_per_s, link.lane_count,
                                      pci_get_link_ceiling(link)};
}

void flow_record_pci_link(const struct pci_device *pci, struct point *point)
{
    struct pci_link_record link = {text_intern(pci->bottleneck_address), describe_pci_link(pci->bottleneck_link),
                                   describe_pci_link(pci->max_bottleneck_link), describe_pci_link(pci->max_link)};
    if (link.trained.ceiling == 0)
        return;
    if (point->bytes_per_s > link.trained.ceiling) {
        point_add_note(
            point,
            "the throughput of %s exceeds the ceiling of its %s link: the data takes another route, or the link is "
            "emulated by a hypervisor",
            pci->address, link.trained.name);
        return;
    }
    point->ceiling = link.trained.ceiling;
    point->link = link;
    if (link.trained.ceiling < link.attainable.ceiling)
        point_add_note(point, "under load, the link at %s runs at %s where %s is possible", link.at, link.trained.name,
                       link.attainable.name);
}
