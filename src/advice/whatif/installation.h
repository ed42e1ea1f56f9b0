// Recognizes the directories of installed software, in which what-if must not create files.
#pragma once

// Whether `directory`, an absolute path without symbolic links, is a software installation or is inside one.
bool installation_contains_directory(const char *directory);
