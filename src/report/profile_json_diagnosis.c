// The conclusions in a profile's JSON.
#include "measure/json.h"
#include "profile/narrow.h"
#include "profile/sample_summary.h"
#include "report/profile_json_writer.h"

#include <math.h>

static void put_cost_and_location(json_object *object, double seconds, const char *path, double start, double end,
                                  const struct profile_call_site *call_site, const struct profile *profile)
{
    struct call_site_record site = findings_make_call_site_record(call_site);
    json_put_number(object, "seconds", seconds);
    json_put_string(object, "path", path);
    json_put_number(object, "start", profile_get_run_seconds(profile, start));
    json_put_number(object, "end", profile_get_run_seconds(profile, end));
    if (call_site)
        json_put_member(object, "site", schema_encode_object(&call_site_record_schema, &site, nullptr));
}

// The numbers of a finding are sums over all of its files, of which its path names the costliest or the directory.
static void put_finding_files(json_object *object, const struct finding *finding)
{
    constexpr int MAX_LISTED_FILES = 100;
    const struct stream_selection *calls = &finding->calls;
    const struct access_analysis *analysis = finding->analysis;
    if (calls->file_count > 0)
        json_put_number(object, "files", calls->file_count);
    if (calls->file_count < 2 || calls->file_count > MAX_LISTED_FILES)
        return;
    json_object *paths = json_object_new_array();
    for (size_t file = 0; file < analysis->profile->file_count; file++)
        for (size_t i = 0; i < calls->stream_count; i++)
            if (calls->streams[i]->group == analysis->groups.by_file[file]) {
                json_push_element(paths, json_new_string(analysis->profile->files[file].path));
                break;
            }
    json_put_member(object, "paths", paths);
}

static void write_findings(struct profile_json_writer *writer, const struct findings *findings)
{
    AUTO_FREE char *headline = findings_format_headline(findings);
    writer_add_string(writer, "headline", headline);
    if (findings_is_io_unknown(findings))
        writer_add_raw_value(writer, "io_matters", "null");
    else
        writer_add_boolean(writer, "io_matters", findings_is_io_significant(findings));
    AUTO_UNREF json_object *array = json_object_new_array();
    for (const struct finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
        json_object *object = json_push_element(array, json_object_new_object());
        json_put_string(object, "id", finding_get_id(finding->kind));
        put_cost_and_location(object, finding->seconds, finding->path, finding->start, finding->end, finding->call_site,
                              writer->profile);
        json_put_string(object, "evidence", finding->evidence);
        json_put_string(object, "fix", finding->fix);
        json_put_bool(object, "in_background", finding->in_background);
        json_put_bool(object, "upper_bound", finding->is_upper_bound);
        put_finding_files(object, finding);
    }
    writer_add_raw_value(writer, "findings", json_serialize_line(array));
}

static void write_phases(struct profile_json_writer *writer, const struct findings *findings)
{
    AUTO_UNREF json_object *array = json_object_new_array();
    for (const struct io_phase *phase = findings->phases; phase < findings->phases + findings->phase_count; phase++) {
        json_object *object = json_push_element(array, json_object_new_object());
        json_put_string(object, "pattern", phase->pattern);
        put_cost_and_location(object, phase->seconds, phase->path, phase->start, phase->end, phase->call_site,
                              writer->profile);
    }
    writer_add_raw_value(writer, "phases", json_serialize_line(array));
}

static void write_sampled_seconds(struct profile_json_writer *writer, const char *key, double seconds)
{
    writer_add_seconds(writer, key, llround(seconds * NS_PER_S));
}

static void write_category_seconds(struct profile_json_writer *writer, const double seconds[TIME_CATEGORY_COUNT])
{
    writer_begin_container(writer, "time_breakdown", "{");
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        write_sampled_seconds(writer, time_category_get_name(category), seconds[category]);
    writer_end_container(writer, "}");
}

// Frees `rows`.
static void write_sample_rows(struct profile_json_writer *writer, const char *key, struct sample_rows rows)
{
    writer_begin_container(writer, key, "[\n");
    for (size_t i = 0; i < rows.count; i++) {
        const struct sample_row *row = &rows.rows[i];
        writer_begin_container(writer, nullptr, "{");
        if (row->call_site)
            writer_add_call_site(writer, row->call_site);
        else
            writer_add_string(writer, "path", row->label);
        write_sampled_seconds(writer, "seconds", row->total_seconds);
        if (row->call_site)
            write_category_seconds(writer, row->seconds);
        writer_end_container(writer, "}");
    }
    writer_end_container(writer, "]");
    sample_rows_free(&rows);
}

static void write_time_breakdown(struct profile_json_writer *writer, const struct time_breakdown *breakdown)
{
    if (!breakdown->is_known)
        return;
    write_category_seconds(writer, breakdown->seconds);
    writer_add_count(writer, "slowest_rank", breakdown->rank);
    write_sampled_seconds(writer, "unsampled_seconds", breakdown->unsampled_seconds);
    writer_begin_container(writer, "io_libraries", "{");
    for (enum code_library library = LIBRARY_NONE + 1; library < CODE_LIBRARY_COUNT; library++)
        if (breakdown->library_seconds[library] > 0)
            write_sampled_seconds(writer, code_library_get_name(library), breakdown->library_seconds[library]);
    writer_end_container(writer, "}");
    write_sample_rows(writer, "page_faults", samples_summarize_page_faults(writer->profile, breakdown->rank));
    write_sample_rows(writer, "by_line", samples_summarize_by_line(writer->profile, breakdown->rank));
}

void writer_add_diagnosis(struct profile_json_writer *writer, const struct findings *findings)
{
    write_findings(writer, findings);
    write_phases(writer, findings);
    write_time_breakdown(writer, &findings->breakdown);
}
