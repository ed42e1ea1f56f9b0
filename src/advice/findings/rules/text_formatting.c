// The rule for CPU time spent converting numbers to and from text.
#include "advice/findings/rules.h"
#include "advice/whatif/sampled_designs.h"

struct text_file {
    const struct profile_file *file;
    double bytes[DIRECTION_COUNT];
};

// The Fortran runtime and a stream's buffer handle each value too, in binary as in text.
static bool is_conversion_sample(const struct profile_sample *sample, const void *)
{
    return sample_get_category(sample) == TIME_IO_LIBRARY &&
           (sample->library == LIBRARY_TEXT || sample->library == LIBRARY_FORTRAN_IO ||
            sample->library == LIBRARY_STREAM);
}

static bool is_call_in_same_function(const struct profile_sample *sample, const void *context)
{
    const struct finding *finding = context;
    const struct file_group *group = sample_get_file_group(finding->analysis, sample);
    return sample->activity == TIME_IO && group && !group->python_module &&
           call_site_has_same_function(sample_get_call_site(finding->analysis, sample), finding->call_site);
}

// Returns the file that the converting function accessed, or else the one with the most bytes. `total_bytes` receives
// the bytes of all files.
static struct text_file find_text_file(const struct finding *finding, double *total_bytes)
{
    const struct profile *profile = finding->analysis->profile;
    AUTO_SAMPLES calls = samples_select_unclaimed(finding->analysis, is_call_in_same_function, finding);
    struct text_file best = {};
    double best_score = 0;
    for (uint32_t i = 0; i < profile->file_count; i++) {
        const struct file_group *group = finding->analysis->groups.by_file[i];
        struct text_file text = {&profile->files[i]};
        for (size_t j = 0; group && !group->python_module && j < text.file->record_count; j++) {
            const struct profile_record *record = &profile->records[text.file->first_record + j];
            for (int direction = 0; layer_is_kernel_level(record->layer) && direction < DIRECTION_COUNT; direction++)
                text.bytes[direction] += (double)record_get_counter_or_zero(record, COUNTER_BYTES_READ + direction);
        }
        double bytes = text.bytes[DIRECTION_READ] + text.bytes[DIRECTION_WRITE];
        double score = bytes > 0 && calls.path && !strcmp(calls.path, text.file->path) ? INFINITY : bytes;
        *total_bytes += bytes;
        if (score > best_score) {
            best = text;
            best_score = score;
        }
    }
    return best;
}

static bool has_python_frame_in(const struct finding *finding, const char *path_part)
{
    for (const struct profile_stack *stack = finding->samples.dominant->python_stack; stack; stack = stack->caller)
        if (stack->frame.file && strstr(stack->frame.file, path_part))
            return true;
    return false;
}

static const char *get_binary_alternative(const struct finding *finding, bool is_write)
{
    static const char *const alternatives[][DIRECTION_COUNT] = {
        [LANGUAGE_PYTHON] = {"numpy.load, or Parquet for tables", "numpy.save, or Parquet for tables"},
        [LANGUAGE_JAVA] = {"a DataInputStream or a ByteBuffer", "a DataOutputStream or a ByteBuffer"},
        [LANGUAGE_GO] = {"encoding/binary on whole slices", "encoding/binary on whole slices"},
        [LANGUAGE_RUST] = {"read_exact and from_le_bytes", "to_le_bytes and a BufWriter"},
        [LANGUAGE_FORTRAN] = {"form='unformatted' and one READ for each array",
                              "form='unformatted' and one WRITE for each array"},
        [LANGUAGE_CXX] = {"istream::read on whole arrays; if it must stay text, use std::from_chars",
                          "ostream::write on whole arrays; if it must stay text, use std::to_chars"},
        [LANGUAGE_C] = {"fread on whole arrays, or HDF5", "fwrite on whole arrays, or HDF5"},
    };
    if (finding->program.packages & PACKAGE_LAMMPS)
        return is_write ? "a dump file whose name ends in .bin" : "read_restart";
    if (has_python_frame_in(finding, "/pandas/"))
        return is_write ? "DataFrame.to_parquet" : "pandas.read_parquet";
    if (has_python_frame_in(finding, "/numpy/"))
        return is_write ? "numpy.save" : "numpy.load";
    if (has_python_frame_in(finding, "/json/"))
        return is_write ? "numpy.save or Parquet for numbers, or pickle.dump"
                        : "numpy.load or Parquet for numbers, or pickle.load";
    return alternatives[finding->program.language][is_write];
}

// The Fortran runtime converts integers in functions without symbols, and copies unformatted arrays far faster.
static bool is_mostly_conversion(const struct sample_selection *samples, double bytes)
{
    constexpr double MAX_FORMATTED_BYTES_PER_S = 200 * MIB;
    double fortran_seconds = samples->library_seconds[LIBRARY_FORTRAN_IO];
    return samples->library_seconds[LIBRARY_TEXT] >= samples->seconds / 4 ||
           (fortran_seconds >= samples->seconds / 2 && bytes < MAX_FORMATTED_BYTES_PER_S * fortran_seconds);
}

static bool check_text_formatting(const struct call_stream *, struct finding *finding)
{
    // Every program prints something, and text that is converted this slowly does not go to or come from a file.
    constexpr double MIN_RUN_FRACTION = 0.1;
    constexpr double MIN_SECONDS = 0.1;
    constexpr double MIN_TEXT_BYTES_PER_S = MIB;
    if (!rule_attribute_samples(finding, is_conversion_sample, nullptr) ||
        finding->seconds < fmax(MIN_SECONDS, MIN_RUN_FRACTION * finding->analysis->run_seconds))
        return false;
    double total_bytes = 0;
    struct text_file text = find_text_file(finding, &total_bytes);
    if (total_bytes < MIN_TEXT_BYTES_PER_S * finding->seconds || !is_mostly_conversion(&finding->samples, total_bytes))
        return false;
    bool is_write = text.bytes[DIRECTION_WRITE] >= text.bytes[DIRECTION_READ];
    finding->path = text.file->path;
    finding->evidence = text_intern_format("%s text took %s of CPU time; the run read and wrote %s in all.",
                                           is_write ? "Formatting values as" : "Parsing values from",
                                           format_seconds(finding->seconds).text, format_bytes(total_bytes).text);
    finding->fix = text_intern_format(is_write ? "Write a binary format, with %s."
                                               : "Convert the data to a binary format once, and read that with %s.",
                                      get_binary_alternative(finding, is_write));
    finding->fix_facts = (struct fix_facts){"a binary format", finding->seconds, text.bytes[is_write]};
    return true;
}

const struct finding_rule text_formatting_rule = {"text-formatting", check_text_formatting, design_binary_format,
                                                  .replays_without_transfers = true, .untraced = true};
