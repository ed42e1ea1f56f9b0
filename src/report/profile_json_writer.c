#include "report/profile_json_writer.h"

#include "measure/json.h"
#include "report/digits.h"

#include <string.h>

static void write_key(struct profile_json_writer *writer, const char *key)
{
    char text[64], *cursor = text;
    if (!writer->container_empty)
        cursor = stpcpy(cursor, key ? "," : ",\n");
    if (key)
        cursor = stpcpy(stpcpy(stpcpy(cursor, "\""), key), "\":");
    fwrite_unlocked(text, 1, cursor - text, writer->out);
    writer->container_empty = false;
}

void writer_add_raw_value(struct profile_json_writer *writer, const char *key, const char *value)
{
    write_key(writer, key);
    fputs_unlocked(value, writer->out);
}

void writer_begin_container(struct profile_json_writer *writer, const char *key, const char *bracket)
{
    writer_add_raw_value(writer, key, bracket);
    writer->container_empty = true;
}

void writer_end_container(struct profile_json_writer *writer, const char *bracket)
{
    fputs_unlocked(bracket, writer->out);
    writer->container_empty = false;
}

static void write_scaled_integer(struct profile_json_writer *writer, const char *key, int64_t value, int decimals)
{
    char text[DIGITS_MAX_LENGTH];
    if (value < 0)
        return;
    write_key(writer, key);
    fwrite_unlocked(text, 1, digits_write_scaled(text, value, decimals) - text, writer->out);
}

void writer_add_count(struct profile_json_writer *writer, const char *key, int64_t count)
{
    write_scaled_integer(writer, key, count, 0);
}

void writer_add_seconds(struct profile_json_writer *writer, const char *key, int64_t ns)
{
    write_scaled_integer(writer, key, ns, 9);
}

void writer_add_string(struct profile_json_writer *writer, const char *key, const char *text)
{
    AUTO_UNREF json_object *value = json_new_string(text);
    if (value)
        writer_add_raw_value(writer, key, json_serialize_line(value));
}

void writer_add_boolean(struct profile_json_writer *writer, const char *key, bool flag)
{
    writer_add_raw_value(writer, key, flag ? "true" : "false");
}

void writer_add_call_site(struct profile_json_writer *writer, const struct profile_call_site *call_site)
{
    writer_add_string(writer, "function", call_site->function);
    writer_add_string(writer, "file", call_site->file);
    writer_add_count(writer, "line", call_site->line ?: ABSENT);
    writer_add_string(writer, "module", call_site->module);
    writer_add_count(writer, "offset", call_site->offset);
}
