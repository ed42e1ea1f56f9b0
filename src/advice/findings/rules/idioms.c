#include "advice/findings/rules/idioms.h"

#include "advice/findings/call_samples.h"
#include "base/text.h"

#include <fnmatch.h>

const struct language_terms *idiom_get_terms(const struct finding *finding)
{
    static const struct language_terms terms[] = {
        [LANGUAGE_PYTHON] = {"os.fsync", "open(), or its with block,", "os.scandir"},
        [LANGUAGE_JAVA] = {"sync() or force()", "the stream's constructor", "Files.newDirectoryStream"},
        [LANGUAGE_GO] = {"File.Sync", "os.Open or os.OpenFile", "os.ReadDir"},
        [LANGUAGE_RUST] = {"sync_all or sync_data", "File::open or OpenOptions::open", "fs::read_dir"},
        [LANGUAGE_FORTRAN] = {"fsync", "the OPEN statement", "readdir"},
        [LANGUAGE_CXX] = {"fsync", "the stream's constructor, or open,", "std::filesystem::directory_iterator"},
        [LANGUAGE_C] = {"fsync", "open or fopen", "readdir"},
    };
    return &terms[finding->program.language];
}

// Returns null unless the program reaches the file through a library for a data format.
static const char *get_format_advice(const struct finding *finding, const struct sample_selection *samples)
{
    const struct call_stream *dominant = finding->dominant_stream;
    enum code_library library = samples->dominant ? samples->dominant->outer_library : LIBRARY_NONE;
    if (stream_is_nested(dominant) && dominant->group->top_layer == LAYER_MPIIO)
        return "MPI-IO did not merge these: use collective calls with the hints romio_cb_write=enable and "
               "romio_cb_read=enable, and under Open MPI choose ROMIO (OMPI_MCA_io=^ompio).";
    if (stream_is_nested(dominant))
        return "The library makes these: choose chunks of 1 MiB or more that match the selections, and a chunk cache "
               "that holds them.";
    if (library == LIBRARY_PARQUET)
        return "Parquet makes a request for each column of each row group: write the file with a larger "
               "row_group_size, of 100,000 rows or more.";
    if (dominant->layer == LAYER_MPIIO)
        return "Make requests of 1 MiB or more: collect the records in memory, or describe many in one datatype.";
    if (dominant->layer == LAYER_PNETCDF)
        return "Make requests of 1 MiB or more: post them with the nonblocking calls, and wait once.";
    if (dominant->layer == LAYER_CUFILE)
        return "Make requests of 1 MiB or more: merge adjacent ones, or submit them as a batch.";
    if (dominant->layer != LAYER_HDF5 && library != LIBRARY_HDF5 && library != LIBRARY_NETCDF)
        return nullptr;
    return finding->program.language == LANGUAGE_PYTHON
               ? "Assign or read one slice of 1 MiB or more, as in dataset[start:end], and index the NumPy array in "
                 "the loop."
               : "Make requests of 1 MiB or more: select larger hyperslabs, and choose chunks of about that size.";
}

// The first row that matches applies. `caller` is a pattern for a function on the stack, or null.
static const struct buffering_idiom {
    enum program_language language;
    const char *caller;
    const char *advice[DIRECTION_COUNT];
} buffering_idioms[] = {
    {LANGUAGE_PYTHON,
     "array_*file*",
     {"numpy.fromfile bypasses the file's buffer: read the whole array with one call, and slice it.",
      "ndarray.tofile flushes on each call: use file.write(array.tobytes()) on a file opened with buffering=1 << 20."}},
    {LANGUAGE_PYTHON,
     nullptr,
     {"Read through a file opened with open(path, \"rb\", buffering=1 << 20), instead of buffering=0 or os.read.",
      "Write through a file opened with buffering=1 << 20, instead of buffering=0, buffering=1, python -u or os.write, "
      "and do not call flush() or pass flush=True for each record."}},
    {LANGUAGE_JAVA,
     "Java_java_io_RandomAccessFile*",
     {"RandomAccessFile has no buffer: read 1 MiB into a ByteBuffer at a time, or use a DataInputStream over a "
      "BufferedInputStream.",
      "RandomAccessFile has no buffer: fill a ByteBuffer of 1 MiB for each write, or use a DataOutputStream over a "
      "BufferedOutputStream."}},
    {LANGUAGE_JAVA,
     nullptr,
     {"Wrap the stream in new BufferedInputStream(stream, 1 << 20), or give a channel a ByteBuffer of that size.",
      "Wrap the stream in new BufferedOutputStream(stream, 1 << 20), or give a channel a ByteBuffer of that size, and "
      "do not flush for each record (autoFlush does)."}},
    {LANGUAGE_GO,
     nullptr,
     {"Read through bufio.NewReaderSize(file, 1<<20).",
      "Write through bufio.NewWriterSize(file, 1<<20), and call Flush once, before the file is closed."}},
    {LANGUAGE_RUST,
     nullptr,
     {"Wrap the file in BufReader::with_capacity(1 << 20, file).",
      "Wrap the file, or stdout().lock(), in BufWriter::with_capacity(1 << 20, file), and call flush once, at the "
      "end."}},
    {LANGUAGE_FORTRAN,
     nullptr,
     {"Read whole arrays with one READ statement, from a unit opened with access='stream', and do not reposition it "
      "between records.",
      "Do not FLUSH or reposition the unit for each record, leave GFORTRAN_UNBUFFERED_ALL unset, and write whole "
      "arrays with one WRITE statement."}},
    {LANGUAGE_CXX,
     "std::basic_filebuf::seek*",
     {"Each seekg discards the stream's buffer: skip with ignore(), or read a large block and index it in memory.",
      "Each seekp flushes the stream: write the records in order, without seeking between them."}},
    {LANGUAGE_CXX,
     "std::ostream::flush",
     {nullptr, "The stream is flushed for each record: end lines with '\\n' instead of std::endl, and do not use "
               "std::flush, std::unitbuf or std::cerr for them."}},
    {LANGUAGE_CXX,
     "std::basic_filebuf::*",
     {"Give the stream a buffer of 1 MiB with rdbuf()->pubsetbuf before it is opened.",
      "Give the stream a buffer of 1 MiB with rdbuf()->pubsetbuf before it is opened, and end lines with '\\n' instead "
      "of std::endl."}},
    {LANGUAGE_CXX,
     nullptr,
     {"Read through a std::ifstream, or 1 MiB or more at a time.",
      "Write through a std::ofstream, with '\\n' instead of std::endl, or 1 MiB or more at a time."}},
};

static bool is_made_by_dd(const struct finding *finding)
{
    const char *command = finding->analysis->profile->processes[finding->calls.slowest.process].command;
    return command && !fnmatch("?(/*/)dd *", command, FNM_EXTMATCH);
}

static const char *get_buffering_advice(const struct finding *finding, const struct sample_selection *samples)
{
    const struct call_stream *dominant = finding->dominant_stream;
    if (is_made_by_dd(finding))
        return "Give dd a block size of bs=1M or more, and reduce its count to match.";
    if (dominant->group->direct)
        return "Make requests of 1 MiB or more: O_DIRECT bypasses the page cache, so collect the records in an aligned "
               "buffer.";
    bool is_stdio = dominant->layer == LAYER_STDIO;
    for (const struct buffering_idiom *idiom = buffering_idioms; idiom < buffering_idioms + COUNT_OF(buffering_idioms);
         idiom++)
        if (idiom->language == finding->program.language && idiom->advice[dominant->call] &&
            (idiom->caller ? samples_have_caller(samples, idiom->caller) : !is_stdio))
            return idiom->advice[dominant->call];
    if (is_stdio)
        return "Give the stream a buffer of 1 MiB with setvbuf, and do not call fflush or fseek between records.";
    return text_intern_format("Make requests of 1 MiB or more: use %s on a stream with a buffer of that size "
                              "(setvbuf), or collect the records in memory.",
                              dominant->call == CALL_READ ? "fread" : "fwrite");
}

// A larger buffer makes scattered requests slower, because each seek discards it.
const char *idiom_get_request_advice(const struct finding *finding)
{
    const struct call_stream *dominant = finding->dominant_stream;
    AUTO_SAMPLES samples = finding_select_call_samples(finding);
    const char *advice = get_format_advice(finding, &samples);
    if (dominant->order == ORDER_CONSECUTIVE)
        return advice ?: get_buffering_advice(finding, &samples);
    if (advice)
        return layer_is_kernel_level(dominant->layer) || stream_is_nested(dominant)
                   ? advice
                   : text_intern_format("Sort the records by offset. %s", advice);
    return dominant->call == CALL_READ
               ? "Read in the order of the file, 1 MiB or more at a time, and select or shuffle the records in memory."
               : "Sort the records by offset, or append them and keep an index, and write 1 MiB or more at a time.";
}
