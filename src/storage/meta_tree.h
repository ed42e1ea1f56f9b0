// The directories and small files of `iohop meta`, and the passes of one operation over them.
#pragma once

#include "storage/io_params.h"
#include "storage/scratch.h"

enum meta_op : int {
    META_UNSET = UNSET,
    META_CREATE,
    META_STAT,
    META_READ,
    META_LIST,
    META_RENAME,
    META_REMOVE,
    META_MISS
};

extern const char *const meta_op_names[];

struct meta_params {
    struct measure_params measure;
    enum meta_op op;
    enum io_layout layout;
    enum io_sync sync;
    enum : int { META_CACHE_UNSET = UNSET, META_WARM, META_COLD } cache;
    enum : int { DIRECTORY_SYNC_UNSET = UNSET, DIRECTORY_SYNC_ON, DIRECTORY_SYNC_OFF } directory_sync;
    int64_t files, size, threads, ranks;
    const char *dir;
};

// Between passes, a tree is either empty or contains params.files files for every worker.
struct meta_tree {
    struct meta_params params; // of the current point; the points of a tree differ only in the operation and its modes
    const struct storage_target *target;
    const struct scratch *scratch;
    const struct group *group;
    struct thread_pool *pool;
    int accessed_rank; // the rank whose files this rank uses for operations other than create
    uint64_t run_id;
    struct meta_worker *workers;
};

// Whether params.op is a lookup that no client has cached, because each pass gets new files from another host.
bool meta_tree_renews_files(const struct meta_tree *tree);

// All members except `workers` must be set. Collective, like the functions below.
[[nodiscard]] bool meta_tree_create_directories(struct meta_tree *tree, struct error *err);

// Also removes the directories' contents.
void meta_tree_remove_directories(struct meta_tree *tree);

// Measures params.op. Before each pass, populates or empties the tree as the operation requires.
[[nodiscard]] bool meta_tree_measure_operation(struct meta_tree *tree, struct stopping_rule rule, struct trial *trial,
                                               struct error *err);
