// One I/O problem in a profile. docs/findings.md describes each kind.
#pragma once

#include "advice/findings/sample_selection.h"
#include "advice/findings/selection.h"
#include "advice/whatif/fix_facts.h"

// Rules claim streams in this order, from the most specific to the most general.
#define FOR_EACH_FINDING_RULE(X)                                   \
    X(FINDING_SLOW_IMPORTS, slow_imports_rule)                     \
    X(FINDING_DATA_LOADER_WAIT, data_loader_wait_rule)             \
    X(FINDING_READ_AMPLIFICATION, read_amplification_rule)         \
    X(FINDING_SMALL_CHUNKS, small_chunks_rule)                     \
    X(FINDING_SLOW_TARGET, slow_target_rule)                       \
    X(FINDING_FAILED_LOOKUPS, failed_lookups_rule)                 \
    X(FINDING_MANY_SMALL_FILES, many_small_files_rule)             \
    X(FINDING_REOPENING, reopening_rule)                           \
    X(FINDING_MISALIGNED, misaligned_rule)                         \
    X(FINDING_FREQUENT_SYNC, frequent_sync_rule)                   \
    X(FINDING_METADATA_STORM, metadata_storm_rule)                 \
    X(FINDING_REDUNDANT_READS, redundant_reads_rule)               \
    X(FINDING_INDEPENDENT_MPIIO, independent_mpiio_rule)           \
    X(FINDING_SHARED_FILE_CONTENTION, shared_file_contention_rule) \
    X(FINDING_RANDOM_ACCESS, random_access_rule)                   \
    X(FINDING_SMALL_REQUESTS, small_requests_rule)                 \
    X(FINDING_TEXT_FORMATTING, text_formatting_rule)               \
    X(FINDING_BLOCKING_CHECKPOINT, blocking_checkpoint_rule)       \
    X(FINDING_SINGLE_WRITER, single_writer_rule)                   \
    X(FINDING_RANK_IMBALANCE, rank_imbalance_rule)                 \
    X(FINDING_COLLECTIVE_OVERHEAD, collective_overhead_rule)       \
    X(FINDING_NARROW_STRIPING, narrow_striping_rule)               \
    X(FINDING_MMAP_FAULTS, mmap_faults_rule)                       \
    X(FINDING_UNEXPLAINED_IO, unexplained_io_rule)

#define DECLARE_FINDING_KIND(kind, rule) kind,
enum finding_kind : uint8_t { FOR_EACH_FINDING_RULE(DECLARE_FINDING_KIND) FINDING_KINDS };

// Its strings are literals, interned or owned by the profile.
struct finding {
    enum finding_kind kind;
    const struct access_analysis *analysis;
    double seconds;                            // cost on the slowest rank; disjoint from other findings
    double start, end;                         // since the start of the run
    const char *path;                          // a file, or the directory of many files; null if unknown
    const struct profile_call_site *call_site; // or null
    const char *evidence, *fix;                // complete sentences
    bool in_background;                        // worker threads or processes make the calls, not the main thread
    bool is_upper_bound;                       // the run may have lost less than `seconds`, to work that overlapped
    struct program_description program;        // of the process that makes the calls
    struct sample_selection samples;           // empty unless the cost comes from them

    // Inputs of what-if.
    struct stream_selection calls;
    const struct call_stream *dominant_stream;  // the stream that the finding is reported for; null if there is none
    const struct call_stream *reference_stream; // the same workload on a faster mount, or null
    double max_saving;                          // upper bound in seconds, given concurrent computation
    const char *directory;                      // of the files of `dominant_stream`
    const struct profile_mount *mount;          // of those files, or null
    bool is_path_missing;                       // they never existed
    struct io_load page_faults;                 // only for FINDING_MMAP_FAULTS
    struct fix_facts fix_facts;
};
