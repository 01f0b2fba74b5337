/* Whether a file is still the one from which an interpreter loaded a function. No digest of the
 * loaded text exists, so this goes by times and by the function's first line. */
#pragma once

#include "libsample/binary/symbols/source_frame.h"
#include "libsample/trace/events/host.h"

#include <stdbool.h>
#include <sys/stat.h>

/* Whether the file was edited, or a symbolic link in its path replaced, since it could be loaded.
 */
bool script_has_changed(const struct host *host, const struct source_frame *frame,
                        const struct stat *status);
/* Whether its first line must contain its name, unlike a lambda's or a module's. */
bool script_function_is_named(const struct source_frame *frame);
/* For such a function. It shows a wrong file, as a relative path gives after a change of folder. */
bool script_defines(const char *text, const struct source_frame *frame);
