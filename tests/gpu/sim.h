// Simulated GPUs, behind the mocks for libcuda, libamdhip64 and libcufile. They are strict:
// device memory faults when the host touches it, work runs only when a query finds a later event
// complete, and any misuse aborts. Their links have a known speed. Environment variables:
//
//   SIM_GPUS    "ADDRESS=MB/S ...": each GPU's PCI address and host-to-device bandwidth;
//               device-to-host is half of that, and to a peer double. The default is one GPU of 2000 MB/s.
//   SIM_FAULTS  words that name faults; grep for sim_has_fault
//   SIM_WAKE    a file that gets "16.0 GT/s PCIe" with the first copy, as a link retrains
#pragma once

#include <stddef.h>

enum { SIM_HOST = -1, SIM_MEMORY_SIZE = 1 << 30 };

#define SIM_REQUIRE(condition) ((condition) ? (void)0 : sim_abort_on_misuse(__func__, #condition))
[[noreturn]] void sim_abort_on_misuse(const char *call, const char *rule);

bool sim_has_fault(const char *fault);
void sim_hang_on_fault(const char *fault);

int sim_count_gpus();
const char *sim_get_pci_address(int gpu);
size_t sim_get_free_bytes(int gpu);

// This thread's GPU, or -1.
extern thread_local int sim_current_gpu;

// On this thread's GPU. Returns null when its memory is exhausted.
void *sim_allocate_memory(size_t size);
void sim_free_memory(void *address);

// False when no more can be pinned.
bool sim_pin_memory(void *address, size_t size);
void sim_unpin_memory(void *address);

// Returns the host memory behind a range of device memory, and the GPU that holds them.
char *sim_get_backing_memory(const void *address, size_t size, int *gpu);

struct sim_stream *sim_create_stream();
void sim_destroy_stream(struct sim_stream *stream);
struct sim_event *sim_create_event();
void sim_destroy_event(struct sim_event *event);

// Each of destination_gpu and source_gpu is an index or SIM_HOST, and must match its address.
void sim_enqueue_copy(struct sim_stream *stream, void *destination, int destination_gpu, const void *source,
                      int source_gpu, size_t size);
void sim_enqueue_gather(struct sim_stream *stream, void *destination, const void *source, size_t width, size_t pitch,
                        size_t row_count);
void sim_enqueue_callback(struct sim_stream *stream, void (*work)(void *argument), void *argument);
void sim_record_event(struct sim_event *event, struct sim_stream *stream);
bool sim_query_event(struct sim_event *event);
float sim_get_elapsed_milliseconds(const struct sim_event *first, const struct sim_event *last);

// False if it was enabled before.
bool sim_enable_peer_access(int peer);
