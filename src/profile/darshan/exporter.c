#include "profile/darshan/exporter.h"

#include "base/random.h"
#include "profile/darshan/modules.h"

static void write_deflated(struct darshan_exporter *exporter, const void *data, size_t size, int flush)
{
    Bytef compressed[16 << 10];
    z_stream *stream = &exporter->zlib;
    stream->next_in = (Bytef *)data;
    stream->avail_in = size;
    do {
        stream->next_out = compressed;
        stream->avail_out = sizeof compressed;
        deflate(stream, flush);
        fwrite(compressed, 1, sizeof compressed - stream->avail_out, exporter->file);
    } while (!stream->avail_out);
}

void darshan_switch_region(struct darshan_exporter *exporter, struct darshan_extent *region)
{
    if (exporter->region && exporter->header.compression == DARSHAN_ZLIB) {
        write_deflated(exporter, nullptr, 0, Z_FINISH);
        deflateReset(&exporter->zlib);
    }
    uint64_t offset = ftello(exporter->file);
    if (exporter->region)
        exporter->region->length = offset - exporter->region->offset;
    exporter->region = region;
    if (region)
        region->offset = offset;
}

void darshan_write_region_data(struct darshan_exporter *exporter, struct darshan_extent *region, const void *data,
                               size_t size)
{
    if (region != exporter->region)
        darshan_switch_region(exporter, region);
    if (exporter->header.compression == DARSHAN_ZLIB)
        write_deflated(exporter, data, size, Z_NO_FLUSH);
    else
        fwrite(data, 1, size, exporter->file);
}

void darshan_write_module_data(struct darshan_exporter *exporter, enum darshan_module_id module, const void *data,
                               size_t size)
{
    exporter->header.versions[module] = darshan_modules[module].version;
    if (exporter->profile->incomplete)
        exporter->header.partial_flags |= UINT64_C(1) << module;
    darshan_write_region_data(exporter, &exporter->header.modules[module], data, size);
}

static uint64_t hash_string(uint64_t hash, const char *text)
{
    do
        hash = random_mix_bits(hash + RANDOM_GOLDEN_GAMMA + (unsigned char)*text);
    while (*text++);
    return hash;
}

uint64_t darshan_compute_record_id(const char *path, const char *object)
{
    uint64_t id = hash_string(0, path);
    return object ? hash_string(id, object) : id;
}
