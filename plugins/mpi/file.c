#include "file.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

bool mpi_file_create_hints(const struct engine_config *config, MPI_Info *info, struct error *err)
{
    MPI_Info_create(info);
    for (const char *const *hint = config->hints; hint && *hint; hint++) {
        AUTO_FREE char *key = xstrdup(*hint);
        char *value = key;
        strsep(&value, "=");
        if (strlen(key) >= MPI_MAX_INFO_KEY || strlen(value) >= MPI_MAX_INFO_VAL)
            return raise_usage_error(err,
                                     "--hint: this MPI library requires keys under %d bytes and values under %d bytes",
                                     MPI_MAX_INFO_KEY, MPI_MAX_INFO_VAL);
        MPI_Info_set(*info, key, value);
    }
    return true;
}

void mpi_file_collect_details(MPI_File file, struct engine_details *details)
{
    if (details->mpi_version)
        return;
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int count;
    MPI_Get_library_version(library, &count);
    library[strcspn(library, ",\n")] = '\0';
    for (char *tab; (tab = strchr(library, '\t'));)
        *tab = ' ';
    details->mpi_version = text_intern(library);

    MPI_Info info;
    if (MPI_File_get_info(file, &info) != MPI_SUCCESS)
        return;
    MPI_Info_get_nkeys(info, &count);
    for (int i = 0, found; i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL + 1];
        MPI_Info_get_nthkey(info, i, key);
        MPI_Info_get(info, key, MPI_MAX_INFO_VAL - 1, value, &found);
        if (found)
            *APPEND(details->hints, details->hint_count) = (struct engine_hint){text_intern(key), text_intern(value)};
    }
    MPI_Info_free(&info);
}

bool mpi_file_check_errno(struct error *err)
{
    return !(errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO) || raise_error(err, "%m");
}
