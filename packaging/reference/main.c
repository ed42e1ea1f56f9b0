// write_reference PREFIX: writes files under PREFIX/share and PREFIX/libexec, whose subdirectories must exist.
#include "reference.h"

#include "base/text.h"
#include "machine/output.h"

#include <err.h>
#include <unistd.h>

static void flush_output_or_exit()
{
    if (!output_flush_file(stdout))
        err(EXIT_FAILED, "cannot write a reference file");
}

static void redirect_output_or_exit(const char *path)
{
    flush_output_or_exit();
    if (!freopen(path, "we", stdout))
        err(EXIT_FAILED, "%s", path);
}

// The links are not in bin, where they would conflict with the original tools of the same names.
static void create_compat_symlink(const char *name)
{
    AUTO_FREE char *path = xasprintf("libexec/iohop/%s", name);
    if (symlink("../../bin/iohop", path) != 0)
        err(EXIT_FAILED, "%s", path);
}

int main(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]) != 0)
        errx(EXIT_USAGE, "usage: write_reference PREFIX");
    FOR_EACH_COMMAND(command) {
        if (command->is_compatible) {
            create_compat_symlink(command->name);
        } else {
            redirect_output_or_exit(text_intern_format("share/man/man1/iohop-%s.1", command->name));
            manual_print_command(command);
        }
        if (command->alias)
            create_compat_symlink(command->alias);
    }
    redirect_output_or_exit("share/bash-completion/completions/iohop");
    completion_print_bash();
    redirect_output_or_exit("share/zsh/site-functions/_iohop");
    completion_print_zsh();
    redirect_output_or_exit("share/man/man1/iohop.1");
    manual_print_overview();
    flush_output_or_exit();
    return EXIT_OK;
}
