// PCIe bandwidth is specified in decimal GB/s, so these verdicts use that unit too.
#include "advice/gpu_verdict.h"

#include "advice/verdict.h"

#include <inttypes.h>
#include <math.h>

// A healthy link reaches 80 to 90% of its ceiling per direction; the rest is packet header overhead.
constexpr double MIN_CEILING_RATIO = 0.7;
constexpr double MIN_SIBLING_RATIO = 0.8;

static bool is_peer_copy(const struct point *point)
{
    return point->devices.count > 1;
}

static struct short_text format_gigabytes(double bytes_per_s)
{
    double value = bytes_per_s / 1e9;
    return format_short_text("%.*f", value < 1 ? 2 : value < 10, value);
}

static bool have_equal_hops(const struct point *a, const struct point *b)
{
    bool equal = a->hops.count == b->hops.count;
    for (size_t i = 0; equal && i < a->hops.count; i++)
        equal = text_equals(a->hops.items[i].type, b->hops.items[i].type) &&
                a->hops.items[i].distance == b->hops.items[i].distance;
    return equal;
}

// True for the same GPU model and direction, on any host; peer copies must also have the same `hops`.
static bool are_sibling_points(const struct point *a, const struct point *b)
{
    return value_equals(value_map_get(&a->params, PARAM_DIRECTION), value_map_get(&b->params, PARAM_DIRECTION)) &&
           text_equals(a->devices.items[0].name, b->devices.items[0].name) &&
           (!is_peer_copy(a) || have_equal_hops(a, b));
}

// Returns "x4", "Gen3" or "Gen3 x4" if `link` is slower than `expected`, otherwise nullptr.
static const char *format_link_downgrade(const struct link_width_record *link, const struct link_width_record *expected)
{
    if (!(link->ceiling < expected->ceiling))
        return nullptr;
    return link->lanes < expected->lanes && !(link->gigatransfers < expected->gigatransfers)
               ? text_intern_format("x%.0f", link->lanes)
               : link->name;
}

static char *diagnose_slow_link(const struct point *point)
{
    const struct pci_link_record *link = &point->link;
    const char *degraded = format_link_downgrade(&link->trained, &link->attainable),
               *slot_limit = format_link_downgrade(&link->attainable, &link->device);
    if (degraded && text_equals(point->devices.items[0].address, link->at))
        return xasprintf("its link trained at %s; reseat the card or its riser", degraded);
    if (degraded)
        return xasprintf("the upstream link at %s trained at %s; reseat that card or cable", link->at, degraded);
    if (slot_limit && point->bytes_per_s >= MIN_CEILING_RATIO * link->trained.ceiling)
        return xasprintf("its slot or an upstream bridge allows only %s", slot_limit);
    return xasprintf("%s; check the IOMMU, host memory and other traffic on the bus",
                     link->at ? "its link trained at the expected rate" : "its PCIe link is not visible in sysfs");
}

static char *format_device_label(const struct point *point)
{
    const char *kind = text_equals(point->devices.items[0].kind, DEVICE_KIND_CPU) ? "CPU device" : "GPU";
    const char *host = value_map_get_string(&point->params, PARAM_HOST);
    char *subject = xasprintf("%s %" PRId64, kind, point->devices.items[0].index);
    if (is_peer_copy(point))
        text_append(&subject, " ", "to %s %" PRId64, kind, point->devices.items[1].index);
    if (host)
        text_append(&subject, " ", "on %s", host);
    return subject;
}

// Returns nullptr for a healthy GPU. Peer copies have no meaningful ceiling: root complex bandwidth between two ports
// varies by vendor.
static struct verdict *evaluate_gpu_point(const struct point_list *points, const struct point *point)
{
    double bandwidth = point->bytes_per_s, ceiling = point->link.attainable.ceiling, sibling_bandwidth = 0;
    FOR_EACH_POINTER(points, other)
        if (are_sibling_points(point, other))
            sibling_bandwidth = fmax(sibling_bandwidth, other->bytes_per_s);
    bool below_ceiling = !is_peer_copy(point) && bandwidth < MIN_CEILING_RATIO * ceiling;
    if (!below_ceiling && bandwidth >= MIN_SIBLING_RATIO * sibling_bandwidth)
        return nullptr;
    AUTO_FREE char *text = format_device_label(point), *cause = diagnose_slow_link(point);
    text_append(&text, " ", "reaches %s GB/s", format_gigabytes(bandwidth).text);
    text_append(&text, " ", below_ceiling ? "of %s" : "where its siblings reach %s",
                format_gigabytes(below_ceiling ? ceiling : sibling_bandwidth).text);
    if (value_map_has_string(&point->params, PARAM_DIRECTION, PARAM_DIRECTION_D2H))
        text_append(&text, " ", "device-to-host");
    if (!is_peer_copy(point))
        text_append(&text, ": ", "%s", cause);
    return verdict_create(VERDICT_WARN, HOP_GPU, point, "%s.", text);
}

static void add_summary_verdict(const struct point_list *points, bool peer_copies, struct record_list *verdicts)
{
    double min_bandwidth = INFINITY, max_bandwidth = 0, min_ratio = NAN;
    FOR_EACH_POINTER(points, point) {
        if (is_peer_copy(point) == peer_copies) {
            min_bandwidth = fmin(min_bandwidth, point->bytes_per_s);
            max_bandwidth = fmax(max_bandwidth, point->bytes_per_s);
            min_ratio = fmin(min_ratio, point->bytes_per_s / point->ceiling);
        }
    }
    AUTO_FREE char *text =
        xasprintf("Copies %s reach %s to %s GB/s", peer_copies ? "between devices" : "to and from the host",
                  format_gigabytes(min_bandwidth).text, format_gigabytes(max_bandwidth).text);
    if (!peer_copies && isfinite(min_ratio))
        text_append(&text, ", ", "at least %.0f%% of the links' theoretical peak", 100 * min_ratio);
    if (max_bandwidth > 0)
        record_list_append(verdicts, &verdict_create(VERDICT_OK, HOP_GPU, nullptr, "%s.", text)->record);
}

static const char *format_device_key(const struct point *point, const struct device_record *device)
{
    return text_intern_format("%s %" PRId64, string_list_join(&point->hosts, ","), device->index);
}

struct record_list gpu_compute_verdicts(const struct record_list *records)
{
    AUTO_FREE_LIST struct point_list points = {};
    FOR_EACH_RECORD(records, point, point)
        if (point_is_ok(point) && text_equals(point->hop, HOP_GPU) && point->devices.count > 0)
            point_list_append(&points, point);

    struct record_list verdicts = {};
    AUTO_STRING_MAP(slow_devices); // each is reported once, and not again for its peer copies
    FOR_EACH_POINTER(&points, point) {
        bool is_reported = false;
        LIST_FOR_EACH(&point->devices, device)
            is_reported |= string_map_find_key(&slow_devices, format_device_key(point, device)) >= 0;
        struct verdict *verdict = is_reported ? nullptr : evaluate_gpu_point(&points, point);
        if (verdict)
            record_list_append(&verdicts, &verdict->record);
        if (verdict && !is_peer_copy(point))
            string_map_add_key(&slow_devices, format_device_key(point, point->devices.items));
    }
    if (verdicts.count == 0)
        add_summary_verdict(&points, false, &verdicts);
    add_summary_verdict(&points, true, &verdicts);
    return verdicts;
}
