#include "advice/hostlist.h"

#include <ctype.h>

static int compare_host_names(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

// Returns the length of `name` without its numeric suffix (at most 9 digits).
static int get_prefix_length(const char *name)
{
    int length = (int)strlen(name);
    for (int digits = 0; digits < 9 && length > 0 && isdigit((unsigned char)name[length - 1]); digits++)
        length--;
    return length;
}

// Counts the consecutively numbered names from names[0]. Slurm zero-pads a range to the width of its first number.
static size_t count_consecutive_hosts(const char **names, size_t count)
{
    int prefix_length = get_prefix_length(*names), width = (int)strlen(*names) - prefix_length;
    long first = strtol(*names + prefix_length, nullptr, 10);
    size_t length = 1;
    for (; width > 0 && length < count; length++) {
        AUTO_FREE char *next = xasprintf("%.*s%0*ld", prefix_length, *names, width, first + (long)length);
        if (strcmp(next, names[length]) != 0)
            break;
    }
    return length;
}

const char *hostlist_format(struct string_list *hosts)
{
    AUTO_FREE char *list = xstrdup("");
    AUTO_FREE const char **names = nullptr;
    size_t count = 0;
    if (hosts->count > 0)
        qsort(hosts->items, hosts->count, sizeof *hosts->items, compare_host_names);
    LIST_FOR_EACH(hosts, host)
        if (count == 0 || strcmp(*host, names[count - 1]) != 0)
            *APPEND(names, count) = *host;
    for (size_t i = 0; i < count;) {
        size_t length = count_consecutive_hosts(names + i, count - i);
        int prefix_length = get_prefix_length(names[i]);
        if (length >= 3)
            text_append(&list, ",", "%.*s[%s-%s]", prefix_length, names[i], names[i] + prefix_length,
                        names[i + length - 1] + prefix_length);
        else
            text_append(&list, ",", "%s", names[i]);
        i += length >= 3 ? length : 1;
    }
    return text_intern(list);
}
