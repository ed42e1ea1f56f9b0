// Output files. An existing file is replaced only with `force`, and never if it is an input or is being written.
#pragma once

#include "base/error.h"

#include <stdio.h>

// No later output replaces the file at `path`, under any of its names. Ignores a path that does not exist.
void output_protect_input(const char *path);

// As output_protect_input(), and later outputs are readable only by those who can read `path`.
void output_inherit_permissions(const char *path);

// Applies the inherited permissions to standard output, if that is an empty file, as after a shell's `>`.
void output_restrict_stdout();

// Fails if `path` is a protected input.
[[nodiscard]] bool output_check_not_input(const char *path, struct error *err);

// Marks the file as being written until `fd` is closed. Succeeds on file systems without lock support.
[[nodiscard]] bool output_lock_file(int fd, const char *path, struct error *err);

// Checks that output_create_file() would succeed, without side effects.
[[nodiscard]] bool output_validate_path(const char *path, bool force, struct error *err);

// The stream has no fileno(), and is locked until it is closed.
[[nodiscard]] FILE *output_create_file(const char *path, bool force, struct error *err);

// Returns a stream that owns `fd`. Its fclose() fails with the errno of the first failed write, which stdio discards.
FILE *output_open_stream(int fd);

// Returns false and sets errno if any write to `file` failed.
[[nodiscard]] bool output_flush_file(FILE *file);

// Fails if any write to `file` failed.
[[nodiscard]] bool output_close_file(FILE *file, const char *path, struct error *err);

// For a file that must not be left incomplete: removes it if `written` is false or closing fails. If `written` is
// false, `err` is preserved.
[[nodiscard]] bool output_close_or_remove_file(FILE *file, const char *path, bool written, struct error *err);

// Returns an unused name such as "iohop-check-20270102-173536.jsonl". The caller frees it.
char *output_make_timestamped_name(const char *kind, const char *extension);

// Returns `path` with its extension replaced by `extension`, and a numeric suffix if that file exists and the optional
// can_replace does not accept it. The caller frees the result.
char *output_make_sibling_path(const char *path, const char *extension, bool (*can_replace)(const char *path));
