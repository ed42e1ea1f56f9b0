#include "profile/sampler/frames.h"

#include "base/memory.h"

#include <fnmatch.h>
#include <string.h>

// `path` is a native frame's module or a Python frame's file. Both members list shell patterns, separated by spaces;
// a path's patterns match from any of its components. Null matches everything.
struct frame_rule {
    const char *path, *function;
    enum code_library library;
    uint8_t contexts;
};

// The first rule that matches applies.
static const struct frame_rule native_rules[] = {
    {"libiohop-recorder.so", "wrap_H5* H5*", LIBRARY_HDF5},
    {nullptr, "MPI_File_* PMPI_File_* wrap_*MPI_File_*", LIBRARY_MPIIO},
    {"libcufile*", nullptr, LIBRARY_CUFILE},
    {"libcuda.so* libamdhip64* libhsa-runtime* libze_*", nullptr, LIBRARY_GPU},
    {nullptr, "cuda*Synchronize* cudaMemcpy* clFinish clWaitForEvents", LIBRARY_GPU},
    {"libmpi* libopen-pal* mca_* libpmix* libucp.* libuct* libfabric* libnccl* librccl*", nullptr,
     LIBRARY_COMMUNICATION},
    {nullptr, "gloo::* c10d::*", LIBRARY_COMMUNICATION},
    {"libz.so* libz-* libdeflate* libisal* zlib.cpython*", nullptr, LIBRARY_ZLIB},
    {nullptr, "inflate* deflate deflate_* compress/flate.* zlib_*", LIBRARY_ZLIB},
    {"libzstd*", nullptr, LIBRARY_ZSTD},
    {nullptr, "ZSTD_*", LIBRARY_ZSTD},
    {"libblosc* blosc.cpython*", nullptr, LIBRARY_BLOSC},
    {"libbz2* liblzma* liblz4* libsnappy* libbrotli* libaec* libsz.* numcodecs/*", nullptr, LIBRARY_COMPRESSION},
    {"libhdf5* h5py/*", nullptr, LIBRARY_HDF5},
    {nullptr, "H5[A-Z]* H5_* __h5* h5*_c", LIBRARY_HDF5},
    {"libnetcdf* libpnetcdf* netCDF4/*", nullptr, LIBRARY_NETCDF},
    {"libparquet* pyarrow/_parquet*", nullptr, LIBRARY_PARQUET},
    {"_pickle.cpython*", nullptr, LIBRARY_PICKLE},
    {nullptr, "_pickle_*", LIBRARY_PICKLE},
    {"libc.so* libc-*", "*printf* *scanf* strto[dfl] strtold __strto*", LIBRARY_TEXT},
    {nullptr,
     "std::num_put::* std::num_get::* std::ostream::_M_insert std::istream::_M_extract std::__convert_from_v fmt::* "
     "std::to_chars core::fmt::* fmt.* strconv.* _Py_dg_dtoa _Py_dg_strtod PyOS_double_to_string float_repr "
     "PyUnicode_Format PyObject_Format PyFloat_FromString _Py*_FormatAdvancedWriter long_to_decimal_string* "
     "arrow::csv::*",
     LIBRARY_TEXT},
    {"libgfortran*", "_gfortran_transfer_* _gfortran_st_write* _gfortran_st_read*", LIBRARY_FORTRAN_IO},
    {"_csv.cpython* _json.cpython* pandas/_libs/parsers* pandas/_libs/writers*", nullptr, LIBRARY_TEXT},
    {"libc.so* libc-*", "fwrite* fread* fput* fget* putc* getc* puts getline getdelim fflush* _IO_*", LIBRARY_STREAM},
    {nullptr, "std::ostream::* std::istream::* std::basic_filebuf::* std::__ostream_insert std::endl std::getline",
     LIBRARY_STREAM},
    {nullptr, "_io_FileIO_* _io_open* _io_*_flush* _io_*_close* os_stat os_lstat Java_java_io_* Java_sun_nio_*",
     LIBRARY_STREAM},
};

static const struct frame_rule python_rules[] = {
    {"torch/utils/data/_utils/worker.py", "_worker_loop", .contexts = CONTEXT_LOADER_WORKER},
    {"torch/utils/data/dataloader.py", "__next__ __iter__", .contexts = CONTEXT_LOADER},
    {"tensorflow/python/data/ops/iterator_ops.py nvidia/dali/plugin/* torchdata/*loader.py grain/*", "__next__",
     .contexts = CONTEXT_LOADER},
    {"<frozen?importlib._bootstrap>", "_find_and_load", .contexts = CONTEXT_IMPORT},
    {"torch/serialization.py", "save", LIBRARY_PICKLE, CONTEXT_CHECKPOINT},
    {"torch/distributed/checkpoint/state_dict_saver.py safetensors/*.py", "save save_file save_model",
     .contexts = CONTEXT_CHECKPOINT},
    {"torch/serialization.py pickle.py joblib/numpy_pickle*", nullptr, LIBRARY_PICKLE},
    {"torch/cuda/*", "synchronize", LIBRARY_GPU},
    {"torch/distributed/distributed_c10d.py", nullptr, LIBRARY_COMMUNICATION},
    {"numpy/lib/*npyio*", "savetxt loadtxt genfromtxt", LIBRARY_TEXT},
    {"csv.py json/* pandas/io/formats/csvs.py pandas/io/parsers/* pandas/io/json/*", nullptr, LIBRARY_TEXT},
    {"h5py/* tables/*", nullptr, LIBRARY_HDF5},
    {"xarray/backends/netCDF4_.py", nullptr, LIBRARY_NETCDF},
    {"pyarrow/parquet/*", nullptr, LIBRARY_PARQUET},
    {"zarr/*", nullptr, LIBRARY_ZARR},
    {"gzip.py", nullptr, LIBRARY_ZLIB},
};

static bool matches_any_pattern(const char *patterns, const char *text)
{
    for (char pattern[96]; *patterns; patterns += strspn(patterns, " ")) {
        size_t length = strcspn(patterns, " ");
        *(char *)mempcpy(pattern, patterns, length) = '\0';
        patterns += length;
        if ((*pattern == *text || *pattern == '*') && !fnmatch(pattern, text, 0))
            return true;
    }
    return false;
}

static bool path_matches_any_pattern(const char *patterns, const char *path)
{
    for (const char *component = path; component; component = strchr(component, '/'))
        if (matches_any_pattern(patterns, component += *component == '/'))
            return true;
    return false;
}

static struct frame_facts apply_first_rule(const struct frame_rule *rules, size_t count, const char *path,
                                           const char *function)
{
    for (const struct frame_rule *rule = rules; rule < rules + count; rule++)
        if ((!rule->function || matches_any_pattern(rule->function, function)) &&
            (!rule->path || path_matches_any_pattern(rule->path, path)))
            return (struct frame_facts){OWNER_RUNTIME, rule->library, rule->contexts};
    return (struct frame_facts){OWNER_RUNTIME};
}

static struct frame_facts classify_python_frame(const char *file, const char *function)
{
    // Generated methods, such as a dataclass's, come from "<string>" as the code of python -c does.
    bool is_generated =
        (*file == '<' || !strpbrk(file, "/.")) &&
        !(matches_any_pattern("<string> <stdin> <ipython* <python-input*", file) && strncmp(function, "__", 2) != 0);
    if (!is_generated && !path_matches_any_pattern("site-packages/* dist-packages/* lib/python3* lib64/python3*", file))
        return (struct frame_facts){OWNER_USER};
    return apply_first_rule(python_rules, COUNT_OF(python_rules), file, function);
}

// A Go function's name starts with its package's path, whose first element has a dot unless it is a standard one.
static bool is_go_standard_function(const char *function)
{
    size_t length = strcspn(function, "./");
    if (function[length] == '/')
        return true;
    const char *slash = strchr(function, '/');
    return !slash &&
           matches_any_pattern("runtime.* syscall.* os.* io.* bufio.* sync.* time.* bytes.* strings.* log.*", function);
}

static struct frame_facts classify_native_frame(const char *module, const char *function)
{
    struct frame_facts facts = apply_first_rule(native_rules, COUNT_OF(native_rules), module, function);
    facts.is_recorder = path_matches_any_pattern("libiohop-recorder.so", module);
    if (facts.library)
        return facts;
    if (!*function && path_matches_any_pattern("libgfortran*", module))
        return (struct frame_facts){OWNER_RUNTIME, LIBRARY_FORTRAN_IO, .needs_callee = true};
    if (matches_any_pattern("_PyEval_EvalFrame* PyEval_Eval*", function))
        facts.owner = OWNER_INTERPRETER;
    else if (path_matches_any_pattern(
                 "ld-* libc.so* libc-* libm.so* libpthread* librt* libdl* libstdc++* libc++* libgcc_s* "
                 "libgfortran* libquadmath* libifcore* libflang* libgomp* libomp* libaio* liburing* "
                 "libsqlite3* libadios2* libasan* libdarshan* libiohop-* python3* libpython* libjvm* "
                 "libjava* libjli* libnio* libstd-* \\[vdso]",
                 basename(module)) ||
             matches_any_pattern("std::* __gnu_cxx::* core::* alloc::* __rustc::* hashbrown::* _start sqlite3*",
                                 function) ||
             is_go_standard_function(function))
        facts.owner = OWNER_RUNTIME;
    else if (matches_any_pattern("/usr/* /lib* /bin/* /sbin/* */site-packages/* */lib/lib* */lib/python3*", module))
        facts.owner = OWNER_PACKAGE;
    else
        facts.owner = OWNER_USER;
    return facts;
}

static bool is_shared_library(const char *module)
{
    return strstr(basename(module), ".so");
}

bool frames_is_user_library_site(const struct profile_call_site *site)
{
    return site->module && is_shared_library(site->module) &&
           classify_native_frame(site->module, site->function ?: "").owner == OWNER_USER;
}

struct frame_facts *frames_classify_all(const struct sample_set *set)
{
    struct frame_facts *facts = xcalloc(set->frame_count + 1, sizeof *facts);
    char *const *strings = set->strings.keys;
    AUTO_STRING_MAP(functions); // many frames are in the same function
    AUTO_FREE struct frame_facts *function_facts = xcalloc(set->frame_count + 1, sizeof *facts);
    for (size_t i = 0; i < set->frame_count; i++) {
        const struct sampled_frame *frame = &set->frames[i];
        char key[32];
        snprintf(key, sizeof key, "%x %x", frame->module ?: frame->file, frame->function);
        size_t known_count = functions.count, index = string_map_add_key(&functions, key);
        if (index == known_count)
            function_facts[index] = frame->module
                                        ? classify_native_frame(strings[frame->module], strings[frame->function])
                                        : classify_python_frame(strings[frame->file], strings[frame->function]);
        facts[i] = function_facts[index];
    }
    return facts;
}

static uint32_t find_owned_frame(const struct sample_set *set, const struct frame_facts *facts, uint32_t stack,
                                 enum code_owner owner)
{
    uint32_t found = NO_INDEX;
    for (uint32_t node = stack; node != EMPTY_STACK; node = set->nodes[node].caller) {
        if (facts[set->nodes[node].frame].owner != owner)
            continue;
        found = set->nodes[node].frame;
        // A generator expression or a lambda is better known by the function around it.
        if (!matches_any_pattern("<genexpr> <*comp> <lambda>", set->strings.keys[set->frames[found].function]))
            break;
    }
    return found;
}

// Returns the innermost frame of a native library of the user's that the interpreter called, or NO_INDEX.
static uint32_t find_extension_frame(const struct sample_set *set, const struct frame_facts *facts, uint32_t stack)
{
    for (uint32_t node = stack; node != EMPTY_STACK; node = set->nodes[node].caller) {
        uint32_t frame = set->nodes[node].frame;
        if (facts[frame].owner == OWNER_INTERPRETER)
            break;
        if (facts[frame].owner == OWNER_USER && is_shared_library(set->strings.keys[set->frames[frame].module]))
            return frame;
    }
    return NO_INDEX;
}

// The site of a loader's work in the consuming thread is the loop, not the dataset. Returns `stack` outside a loader.
static uint32_t find_loader_caller(const struct sample_set *set, const struct frame_facts *facts, uint32_t stack)
{
    uint32_t caller = stack;
    for (uint32_t node = stack; node != EMPTY_STACK; node = set->nodes[node].caller) {
        uint8_t contexts = facts[set->nodes[node].frame].contexts;
        if (contexts & CONTEXT_LOADER_WORKER)
            return stack;
        caller = contexts & CONTEXT_LOADER ? set->nodes[node].caller : caller;
    }
    return caller;
}

uint32_t frames_find_site(const struct sample_set *set, const struct frame_facts *facts,
                          const struct thread_sample *sample, bool is_python)
{
    if (sample->python_stack != EMPTY_STACK) {
        uint32_t loop = find_loader_caller(set, facts, sample->python_stack);
        uint32_t extension =
            loop == sample->python_stack ? find_extension_frame(set, facts, sample->native_stack) : NO_INDEX;
        return extension != NO_INDEX ? extension : find_owned_frame(set, facts, loop, OWNER_USER);
    }
    uint32_t frame = find_owned_frame(set, facts, sample->native_stack, OWNER_USER);
    return frame != NO_INDEX || is_python ? frame : find_owned_frame(set, facts, sample->native_stack, OWNER_PACKAGE);
}
