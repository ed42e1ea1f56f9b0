#include "sim.h"

#include "base/clock.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

constexpr int MAX_GPUS = 8;
constexpr int MISALIGNMENT = 512;
enum sim_direction : int { TO_GPU, TO_HOST, TO_PEER, DIRECTION_COUNT };

static struct sim_gpu {
    char address[20];
    double bytes_per_s;
    size_t used_bytes;
    double idle_time[DIRECTION_COUNT];
    bool peers[MAX_GPUS];
} gpus[MAX_GPUS];
static int gpu_count;

static struct sim_block {
    char *address, *bytes;
    size_t size;
    int gpu;
    struct sim_block *prev, *next;
} *blocks;

struct sim_operation {
    double end_time;
    void (*run)(void *argument); // null for a copy
    void *destination;
    const void *source;
    size_t size;
    size_t row_count, pitch; // of a copy that gathers rows of that size
    struct sim_operation *prev, *next;
};

struct sim_stream {
    int gpu;
    double idle_time;
    struct sim_operation *queue;
    long queued_count, completed_count;
};

struct sim_event {
    int gpu;
    struct sim_stream *stream;
    long operation_count; // the stream's operations that precede the event
    double time;
    bool is_complete;
};

thread_local int sim_current_gpu = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static double get_time_seconds()
{
    return (double)clock_get_ns() / NS_PER_S;
}

void sim_abort_on_misuse(const char *call, const char *rule)
{
    fprintf(stderr, "mock: %s requires %s\n", call, rule);
    abort();
}

bool sim_has_fault(const char *fault)
{
    return strstr(getenv("SIM_FAULTS") ?: "", fault);
}

void sim_hang_on_fault(const char *fault)
{
    while (sim_has_fault(fault))
        pause();
}

[[gnu::constructor]] static void parse_gpu_list()
{
    AUTO_FREE char *list = xstrdup(getenv("SIM_GPUS") ?: "0000:FE:1F.0=2000");
    for (char *rest = list, *item; (item = strsep(&rest, " ")) && *item; gpu_count++) {
        SIM_REQUIRE(gpu_count < MAX_GPUS && strchr(item, '='));
        snprintf(gpus[gpu_count].address, sizeof gpus->address, "%s", strsep(&item, "="));
        gpus[gpu_count].bytes_per_s = strtod(item, nullptr) * 1e6;
    }
}

int sim_count_gpus()
{
    return gpu_count;
}

const char *sim_get_pci_address(int gpu)
{
    SIM_REQUIRE(gpu >= 0 && gpu < gpu_count);
    return gpus[gpu].address;
}

size_t sim_get_free_bytes(int gpu)
{
    pthread_mutex_lock(&lock);
    size_t used_bytes = gpus[gpu].used_bytes;
    pthread_mutex_unlock(&lock);
    return SIM_MEMORY_SIZE - used_bytes;
}

static char *map_pages(size_t size, int protection)
{
    char *pages = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SIM_REQUIRE(pages != MAP_FAILED);
    return pages;
}

static struct sim_block *find_block(const char *address, size_t size)
{
    struct sim_block *block;
    pthread_mutex_lock(&lock);
    DL_FOREACH(blocks, block)
        if (address >= block->address && address + size <= block->address + block->size)
            break;
    pthread_mutex_unlock(&lock);
    return block;
}

static void add_block(struct sim_block new_block)
{
    struct sim_block *block = xcalloc(1, sizeof *block);
    *block = new_block;
    pthread_mutex_lock(&lock);
    DL_APPEND(blocks, block);
    if (new_block.gpu != SIM_HOST)
        gpus[new_block.gpu].used_bytes += new_block.size;
    pthread_mutex_unlock(&lock);
}

static struct sim_block remove_block(void *address, bool on_host)
{
    AUTO_FREE struct sim_block *block = find_block(address, 1);
    SIM_REQUIRE(block && block->address == address && on_host == (block->gpu == SIM_HOST));
    pthread_mutex_lock(&lock);
    DL_DELETE(blocks, block);
    if (!on_host)
        gpus[block->gpu].used_bytes -= block->size;
    pthread_mutex_unlock(&lock);
    return *block;
}

// Like a real driver, it guarantees only a small alignment.
void *sim_allocate_memory(size_t size)
{
    SIM_REQUIRE(sim_current_gpu >= 0);
    if (size > sim_get_free_bytes(sim_current_gpu))
        return nullptr;
    char *address = map_pages(size + MISALIGNMENT, PROT_NONE) + MISALIGNMENT;
    add_block((struct sim_block){address, map_pages(size, PROT_READ | PROT_WRITE), size, sim_current_gpu});
    return address;
}

void sim_free_memory(void *address)
{
    sim_hang_on_fault("hang-free");
    struct sim_block block = remove_block(address, false);
    munmap(block.address - MISALIGNMENT, block.size + MISALIGNMENT);
    munmap(block.bytes, block.size);
}

bool sim_pin_memory(void *address, size_t size)
{
    SIM_REQUIRE(sim_current_gpu >= 0 && !find_block(address, 1));
    if (sim_has_fault("little-pinned") && size > 8 << 20)
        return false;
    add_block((struct sim_block){address, address, size, SIM_HOST});
    return true;
}

void sim_unpin_memory(void *address)
{
    remove_block(address, true);
}

char *sim_get_backing_memory(const void *address, size_t size, int *gpu)
{
    const struct sim_block *block = find_block(address, size);
    SIM_REQUIRE(block && block->gpu != SIM_HOST);
    *gpu = block->gpu;
    return block->bytes + ((const char *)address - block->address);
}

struct sim_stream *sim_create_stream()
{
    SIM_REQUIRE(sim_current_gpu >= 0);
    struct sim_stream *stream = xcalloc(1, sizeof *stream);
    stream->gpu = sim_current_gpu;
    return stream;
}

void sim_destroy_stream(struct sim_stream *stream)
{
    SIM_REQUIRE(!stream->queue);
    free(stream);
}

struct sim_event *sim_create_event()
{
    SIM_REQUIRE(sim_current_gpu >= 0);
    struct sim_event *event = xcalloc(1, sizeof *event);
    event->gpu = sim_current_gpu;
    return event;
}

void sim_destroy_event(struct sim_event *event)
{
    free(event);
}

static void enqueue_operation(struct sim_stream *stream, struct sim_operation work)
{
    SIM_REQUIRE(stream->gpu == sim_current_gpu);
    struct sim_operation *entry = xcalloc(1, sizeof *entry);
    *entry = work;
    DL_APPEND(stream->queue, entry);
    stream->queued_count++;
}

static void retrain_link()
{
    const char *path = getenv("SIM_WAKE");
    FILE *file = path ? fopen(path, "r+") : nullptr;
    if (file) {
        fputs("16.0 GT/s PCIe\n", file);
        fclose(file);
    }
}

// Returns when the copy ends. The streams of a GPU share its link in each direction.
static double reserve_link(struct sim_stream *stream, enum sim_direction direction, double bytes)
{
    static pthread_once_t first_copy = PTHREAD_ONCE_INIT;
    static const double speeds[] = {[TO_GPU] = 1, [TO_HOST] = 0.5, [TO_PEER] = 2};
    SIM_REQUIRE(stream->gpu >= 0);
    struct sim_gpu *gpu = &gpus[stream->gpu];
    pthread_once(&first_copy, retrain_link);
    pthread_mutex_lock(&lock);
    double start = MAX(get_time_seconds(), MAX(stream->idle_time, gpu->idle_time[direction]));
    stream->idle_time = gpu->idle_time[direction] = start + bytes / (speeds[direction] * gpu->bytes_per_s);
    pthread_mutex_unlock(&lock);
    return stream->idle_time;
}

static void *resolve_address(const void *address, int gpu, size_t size, bool *is_staged)
{
    const struct sim_block *block = find_block(address, size);
    SIM_REQUIRE(gpu == (block ? block->gpu : SIM_HOST));
    *is_staged |= !block;
    return block ? block->bytes + ((const char *)address - block->address) : (void *)address;
}

// Pageable memory, and a peer without access, take twice as long.
void sim_enqueue_copy(struct sim_stream *stream, void *destination, int destination_gpu, const void *source,
                      int source_gpu, size_t size)
{
    enum sim_direction direction = source_gpu == SIM_HOST ? TO_GPU : destination_gpu == SIM_HOST ? TO_HOST : TO_PEER;
    SIM_REQUIRE(stream->gpu == (direction == TO_GPU ? destination_gpu : source_gpu));
    bool is_staged = direction == TO_PEER && !gpus[source_gpu].peers[destination_gpu];
    struct sim_operation work = {.size = size};
    work.destination = resolve_address(destination, destination_gpu, size, &is_staged);
    work.source = resolve_address(source, source_gpu, size, &is_staged);
    if (is_staged) // the real call blocks
        sim_hang_on_fault("hang-pageable");
    work.end_time = reserve_link(stream, direction, (double)size * (is_staged ? 2 : 1));
    enqueue_operation(stream, work);
}

void sim_enqueue_gather(struct sim_stream *stream, void *destination, const void *source, size_t width, size_t pitch,
                        size_t row_count)
{
    bool is_staged = false;
    struct sim_operation work = {.size = width, .row_count = row_count, .pitch = pitch};
    work.destination = resolve_address(destination, SIM_HOST, row_count * width, &is_staged);
    work.source = resolve_address(source, stream->gpu, (row_count - 1) * pitch + width, &is_staged);
    SIM_REQUIRE(row_count > 0 && !is_staged);
    work.end_time = reserve_link(stream, TO_HOST, (double)(row_count * width));
    enqueue_operation(stream, work);
}

void sim_enqueue_callback(struct sim_stream *stream, void (*work)(void *argument), void *argument)
{
    enqueue_operation(stream, (struct sim_operation){stream->idle_time, work, argument});
}

void sim_record_event(struct sim_event *event, struct sim_stream *stream)
{
    SIM_REQUIRE(event->gpu == stream->gpu && stream->gpu == sim_current_gpu);
    stream->idle_time = MAX(stream->idle_time, get_time_seconds());
    *event = (struct sim_event){event->gpu, stream, stream->queued_count, stream->idle_time};
}

static void execute_operation(const struct sim_operation *work)
{
    if (work->run) {
        work->run(work->destination);
    } else if (work->row_count) {
        for (size_t row = 0; row < work->row_count; row++)
            memcpy((char *)work->destination + row * work->size, (const char *)work->source + row * work->pitch,
                   work->size);
    } else if (!sim_has_fault("lose-copies") || work->size != 1 << 20) {
        memcpy(work->destination, work->source, work->size);
        if (sim_has_fault("corrupt-copies") && work->size == 1 << 20)
            ((char *)work->destination)[12345]++;
    }
}

bool sim_query_event(struct sim_event *event)
{
    struct sim_stream *stream = event->stream;
    SIM_REQUIRE(stream);
    if (get_time_seconds() < event->time || (sim_has_fault("hang-copies") && event->operation_count > 0))
        return false;
    for (; stream->completed_count < event->operation_count; stream->completed_count++) {
        struct sim_operation *work = stream->queue;
        SIM_REQUIRE(work);
        execute_operation(work);
        DL_DELETE(stream->queue, work);
        free(work);
    }
    return event->is_complete = true;
}

float sim_get_elapsed_milliseconds(const struct sim_event *first, const struct sim_event *last)
{
    SIM_REQUIRE(first->stream == last->stream && first->time <= last->time && last->is_complete);
    return (float)((last->time - first->time) * (sim_has_fault("slow-clock") ? 10 : 1000));
}

bool sim_enable_peer_access(int peer)
{
    SIM_REQUIRE(sim_current_gpu >= 0 && peer != sim_current_gpu && !sim_has_fault("no-peers"));
    bool was_enabled = gpus[sim_current_gpu].peers[peer];
    gpus[sim_current_gpu].peers[peer] = true;
    return !was_enabled;
}
