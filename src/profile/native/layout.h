// The on-disk format of native profiles, shared by the recorder and the reader; see docs/profile-format.md.
// All values are little-endian. Any layout change requires a new LAYOUT_VERSION.
#pragma once

#include "profile/array_layout.h"

#include <stdint.h>

#define PROFILE_MAGIC "IOHOPPRF"
#define SPOOL_MAGIC "IOHOPSPL"
#define LIVE_SUFFIX ".live" // of the directory, next to the profile, that holds the unpacked spools
#define SPOOL_SUFFIX ".spool"
#define PART_SUFFIX ".part"
#define TEMPORARY_SUFFIX ".tmp"
#define LIVE_JOB_SUFFIX LIVE_SUFFIX "/job" // the header of a job that will replace the profile

// The path of the spool, and the path of the profile next to which a process on another node creates one.
#define SPOOL_VARIABLE "IOHOP_SPOOL"
#define PROFILE_VARIABLE "IOHOP_PROFILE"

constexpr int64_t DEFAULT_MEMORY_LIMIT = INT64_C(2) << 30;
constexpr int LAYOUT_VERSION = 2;        // readers also accept version 1
constexpr int EXTENT_MAGIC = 0x54584549; // "IEXT"
constexpr int SPOOL_HEADER_SIZE = 4096;
constexpr int EXTENT_ALIGNMENT = 128; // processes share pages of a spool, but not cache lines
constexpr int MAX_EXTENT_SIZE = 1 << 20;
constexpr int LATENCY_CLASS_COUNT = 28;
constexpr int MAX_INLINE_LATENCIES = 8;
constexpr int SIZE_CLASS_COUNT = 128;
constexpr int MAX_RANK_COUNT = 1 << 21;
constexpr int MAX_THREAD_COUNT = 1 << 22;

struct profile_signature {
    char magic[8];
    uint32_t version, size; // of the header that starts with this signature
};

// Job identity and recording settings; identical in a profile and in all its spools.
struct profile_job {
    uint64_t key;     // the same for all ranks that one launcher started
    int64_t batch_id; // Slurm's, or -1
    uint32_t uid;
    uint32_t launched_count; // iohop processes started by a launcher; 1 if their number is unknown; or 0
    // The trace window, relative to the start of the spool. Equal values disable tracing.
    int64_t trace_from_ns, trace_until_ns;
    int64_t memory_limit; // for the counters of one process
    char command[2048];
};

struct profile_header {
    struct profile_signature signature;
    uint64_t length;           // in bytes, up to the end of the last completely appended node
    uint64_t supervisor_count; // iohop processes whose nodes have been appended
    struct profile_job job;
};

enum spool_flag : uint32_t {
    SPOOL_DATA_LOST = 1,        // a process could not extend or reopen the spool
    SPOOL_INTERRUPTED = 2,      // iohop received a termination signal
    SPOOL_ORPHANS_RUNNING = 4,  // descendants were still running when the command exited
    SPOOL_HAS_KERNEL_BYTES = 8, // kernel_bytes is valid
    SPOOL_IN_MEMORY = 16,       // on tmpfs, so spool writes cause no device I/O
    SPOOL_CLOSED = 32,          // a supervisor has packed or discarded it
    SPOOL_ATTACHED = 64,        // iohop observed a process that it had not started
    SPOOL_OUT_OF_SPACE = 128,   // its file system or quota was full, or nearly so
    SPOOL_HAS_RENAMES = 256,    // some log has an ENTRY_NAME_CHANGE
};

// The header of a spool: the file that all processes of a job on one node map and record into.
struct spool_header {
    struct profile_signature signature;
    uint64_t id;
    int64_t wall_ns;    // CLOCK_REALTIME at the origin of all times in the spool
    uint64_t origin_ns; // clock_get_fast_ns() at the same instant
    uint64_t cycle_scale;
    uint64_t external_pipe_inodes[3]; // of the job's stdin, stdout and stderr, where they are pipes

    uint64_t end_offset;                                  // of the next extent
    uint64_t kernel_bytes[2];                             // rchar and wchar of the job's process trees
    int64_t ended_ns;                                     // when the last command exited
    uint32_t process_count;                               // process numbers allocated so far
    uint32_t flags;                                       // enum spool_flag
    uint32_t supervisor_count, finished_supervisor_count; // `iohop profile` processes that use this spool
    int32_t wait_status;                                  // of the first command that failed
    uint32_t next_copy_s;                                 // when the copy in the live directory is next updated

    char host[72], boot_id[40];
    char original_path[512]; // in a copy, the path of the node-local spool
    struct profile_job job;
};

constexpr int SHARED_STATE_OFFSET = 3072;
constexpr int NAME_SLOT_COUNT = 64;
constexpr int POSITION_LOCK_COUNT = 64;

// State that the processes of a node share, at SHARED_STATE_OFFSET in their spool. Readers ignore it.
struct spool_shared_state {
    uint32_t directory_rename_count;
    uint32_t rename_counts[NAME_SLOT_COUNT], unlink_counts[NAME_SLOT_COUNT]; // by a hash of the last path component
    uint32_t position_locks[POSITION_LOCK_COUNT];                            // by a hash of the inode number
};

static_assert(sizeof(struct spool_header) <= SHARED_STATE_OFFSET && sizeof(struct spool_shared_state) <= 1024);

enum block_kind : uint32_t {
    BLOCK_NODE = 1,    // a spool_header; the blocks up to the next BLOCK_NODE belong to it
    BLOCK_NAMES,       // name and mount entries, added during packing
    BLOCK_ENTRIES,     // entries of one thread
    BLOCK_TRACE,       // operations of one thread; see trace_codec.h
    BLOCK_DESTINATION, // a spool_destination; not packed
    BLOCK_SAMPLES,     // one supervisor's sample set; see sample_blocks.h
    BLOCK_KIND_LIMIT =
        256, // the kinds in between are packed and merged, and skipped by a reader that does not know them
};

// Precedes each extent of a spool and each zstd frame of a profile.
struct block_header {
    uint32_t magic, kind;
    uint32_t process, thread;
    uint32_t capacity; // bytes that follow the header in the file
    uint32_t used;     // bytes of uncompressed content
};

// The first block of a spool: where a later run merges it if its supervisors are killed.
struct spool_destination {
    struct block_header header;
    uint64_t replaced_identity; // live_identify_profile() of the file that --force replaces, or 0
    uint64_t file_system_type;  // statfs's f_type of the profile's directory
    char profile_path[4056];
};

constexpr int SPOOL_PROLOGUE_SIZE = SPOOL_HEADER_SIZE + sizeof(struct spool_destination);

// Entries are aligned to 8 bytes. Strings are NUL-terminated.

enum entry_type : uint16_t {
    ENTRY_PROCESS = 1,
    ENTRY_THREAD,
    ENTRY_FILE_V1,
    ENTRY_CALL_SITE,
    ENTRY_CALLS,
    ENTRY_TRANSFERS,
    ENTRY_LATENCIES,
    ENTRY_HINTS,
    ENTRY_STRIPING,
    ENTRY_NAME,
    ENTRY_MOUNT,
    ENTRY_FILE,
    ENTRY_NAME_CHANGE,
    ENTRY_LINK,
    ENTRY_DATASET,
    ENTRY_ARRAY,
    ENTRY_TYPE_COUNT,
};

struct entry_header {
    uint16_t type, size;
};

enum process_state : uint16_t { PROCESS_RUNNING, PROCESS_EXITED, PROCESS_REPLACED };

enum process_flag : uint16_t {
    PROCESS_FORKED = 1,         // created by fork, not by exec
    PROCESS_STDIO_UNHOOKED = 2, // the stdio hooks could not be installed in this C library
    PROCESS_RAW_RING = 4,       // uses io_uring through raw system calls
};

// One program image in one process; exec starts a new entry. It is the first entry of thread 0.
struct process_entry {
    struct entry_header entry;
    uint16_t state, flags;
    int32_t pid, parent_pid;
    int32_t rank, rank_count; // -1 and 0 outside a parallel job
    uint32_t thread_count, library_count;
    uint64_t pid_namespace;
    int64_t start_ns, end_ns;
    int64_t cpu_ns, major_faults, device_bytes[2]; // since the fork, cumulative across exec
    int64_t spool_bytes;                           // written by the recorder itself
    char exec_path[64];                            // the path passed to exec, truncated at the front
    char strings[];                                // host, command
};

struct thread_entry {
    struct entry_header entry;
    uint32_t unused;
    int64_t counted_bytes[2]; // the thread's share of the kernel's rchar and wchar
    int64_t piped_bytes[2];   // through pipes within the job
};

// A thread numbers its files from 0, in the order of these entries. A path gets another entry when it may refer to
// another file, after a rename or an unlink.
struct file_entry {
    struct entry_header entry;
    uint32_t rolled_up;
    uint32_t device, alignment; // 0 until the file has been opened
    int64_t named_ns;    // a time at which the path referred to the file; negated if the file was already deleted
    int64_t unlinked_ns; // when this thread removed the path, or 0
    char strings[];      // path, HDF5 dataset name (may be empty)
};

// An ENTRY_FILE_V1 is a file_entry without the two times.
constexpr int FILE_V1_STRINGS_OFFSET = 16;

// A successful rename, from the path of one file entry of the thread to that of another.
struct name_change_entry {
    struct entry_header entry;
    uint32_t old_file, new_file;
    uint32_t is_exchange; // RENAME_EXCHANGE
    int64_t start_ns;
};

// A symbolic link that is a directory in the paths of the file entries that follow.
struct link_entry {
    struct entry_header entry;
    char strings[]; // path, fully resolved target
};

// A thread numbers its call sites from 1, in the order of these entries; 0 means no call site.
struct call_site_entry {
    struct entry_header entry;
    uint32_t unused;
    uint64_t offset;      // of the call, as an address in the module's ELF file
    uint64_t fingerprint; // module_compute_fingerprint() at the time of the run
    char strings[];       // module
};

enum spool_layer : uint8_t { SPOOL_POSIX, SPOOL_STDIO, SPOOL_MPIIO, SPOOL_HDF5, SPOOL_CUFILE, SPOOL_LAYER_COUNT };

enum spool_operation : uint8_t {
    OP_READ,
    OP_WRITE,
    OP_SYNC,
    OP_DATA_SYNC,
    OP_OPEN,
    OP_CLOSE,
    OP_DUP,
    OP_SEEK,
    OP_STAT,
    OP_TRUNCATE,
    OP_ALLOCATE,
    OP_MKDIR,
    OP_LIST,
    OP_RENAME,
    OP_UNLINK,
    OP_MAP,
    OP_VIEW,
    OP_HINT,
    OP_FLUSH,
    OP_OTHER,
    OP_LOCK,
    SPOOL_OPERATION_COUNT,
};

enum spool_operation_flag : uint8_t {
    OP_COLLECTIVE = 1,
    OP_ASYNC = 2,
    OP_FAILED = 4,
    OP_NESTED = 8,          // made inside a call of a higher layer
    OP_PATH_NOT_FOUND = 16, // failed with ENOENT or ENOTDIR
};

// Calls on the same file with the same key share one counter entry.
union call_key {
    struct {
        uint32_t call_site;
        uint8_t layer, operation, flags, size_class;
    };
    uint64_t bits;
};

// Counters for the calls with one key within one time bucket.
struct calls_entry {
    struct entry_header entry;
    uint32_t file;
    union call_key key;
    uint32_t count;
    uint32_t open_flags;
    int64_t start_ns, end_ns, ns;
};

// A calls_entry for operations that have a size: reads, writes and mappings.
struct transfers_entry {
    struct calls_entry calls;
    int64_t bytes, extent, slowest_ns;
    int64_t size, stride;     // of the first call, and of the last strided one
    uint32_t same_size_count; // calls whose size equals `size`
    uint32_t strided_count, random_count, backward_count, misaligned_count, append_count, switch_count;
    uint32_t inline_latency_count;
    uint8_t inline_latencies[MAX_INLINE_LATENCIES]; // classes of the first calls; later ones use a latencies_entry
};

struct latencies_entry {
    struct entry_header entry;
    uint32_t file;
    union call_key key;
    uint64_t counts[LATENCY_CLASS_COUNT];
};

// ENTRY_HINTS holds "key=value,key=value"; ENTRY_STRIPING, Lustre's lustre.lov attribute.
struct detail_entry {
    struct entry_header entry;
    uint32_t file;
    char data[];
};

// ENTRY_DATASET: one thread's reads or writes of an HDF5 dataset.
// ENTRY_ARRAY: a Zarr array or a Parquet file, added during packing. It has only `layout` and `strings`.
struct array_entry {
    struct entry_header entry;
    uint32_t file;
    uint64_t operation; // OP_READ or OP_WRITE
    struct array_layout layout;
    struct array_counters counters;
    char strings[]; // the path of the Zarr metadata or the Parquet file
};

// The source location of a call site, from debug information.
struct name_entry {
    struct entry_header entry;
    uint32_t line;
    uint64_t offset, fingerprint;
    char strings[]; // module, function, source file
};

struct mount_entry {
    struct entry_header entry;
    uint32_t device;
    char strings[]; // path, type
};

// Class 0 is size 0. Size 2^k is class 2k + 1, and sizes strictly between 2^k and 2^(k+1) are class 2k + 2.
static inline unsigned layout_get_size_class(uint64_t size)
{
    return size ? 2 * (63 - __builtin_clzll(size)) + 1 + ((size & (size - 1)) != 0) : 0;
}

// Class 0 is below 256 ns and class k is [128 << k, 256 << k) ns; the last class has no upper bound.
static inline unsigned layout_get_latency_class(uint64_t ns)
{
    unsigned exponent = 63 - __builtin_clzll(ns >> 7 | 1);
    return exponent < LATENCY_CLASS_COUNT ? exponent : LATENCY_CLASS_COUNT - 1;
}

// Combines file size and modification time, to detect that a module has been rebuilt.
static inline uint64_t module_compute_fingerprint(int64_t size, int64_t modified_s, int64_t modified_ns)
{
    return (uint64_t)size << 40 ^ ((uint64_t)modified_s * 1000000000 + (uint64_t)modified_ns);
}
