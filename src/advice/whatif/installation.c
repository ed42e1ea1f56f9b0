#include "advice/whatif/installation.h"

#include "base/option.h"
#include "base/text.h"

#include <fnmatch.h>
#include <unistd.h>

static bool matches_any_pattern(const char *const *patterns, const char *path)
{
    while (*patterns && fnmatch(*patterns, path, FNM_PATHNAME) != 0)
        patterns++;
    return *patterns;
}

static bool has_any_entry(const char *directory, const char *const *names)
{
    for (; *names; names++) {
        AUTO_FREE char *path = xasprintf("%s/%s", directory, *names);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

// Sites also keep data under /usr and /opt, as in /usr/workspace, so those two are not roots as a whole.
static bool is_installation_root(const char *directory)
{
    return matches_any_pattern(CHOICES("site-packages", "dist-packages", "node_modules"), basename(directory)) ||
           matches_any_pattern(CHOICES("/bin", "/sbin", "/lib", "/lib[36x]*", "/etc", "/nix", "/snap", "/cvmfs",
                                       "/usr/*bin", "/usr/lib*", "/usr/include", "/usr/share", "/usr/local"),
                               directory) ||
           has_any_entry(directory, CHOICES("conda-meta", "pyvenv.cfg", ".spack/spec.json", "easybuild/reprod")) ||
           (!strncmp(directory, "/opt/", 5) && has_any_entry(directory, CHOICES("bin", "lib", "lib64")));
}

bool installation_contains_directory(const char *directory)
{
    if (matches_any_pattern(CHOICES("/usr", "/opt"), directory))
        return true;
    AUTO_FREE char *ancestor = xstrdup(directory);
    for (char *slash; (slash = strrchr(ancestor, '/')); *slash = '\0')
        if (is_installation_root(ancestor))
            return true;
    return false;
}
