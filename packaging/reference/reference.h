// Manual pages and completion scripts, generated at build time from the option tables.
#pragma once

#include "cli/command.h"

void manual_print_overview();
void manual_print_command(const struct command *command);

void completion_print_bash();
void completion_print_zsh();
