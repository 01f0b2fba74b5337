/* The table at the end of a JVM's profile, whose lines are "0xKEY NAME (FILE:LINE)". */
#pragma once

#include "libsample/base/hash.h"

/* Maps the line's key to a new location. Ignores a line that has no key. */
MUST_USE sp_error *add_java_name(sp_profile *profile, char *line, struct int_map *locations);
