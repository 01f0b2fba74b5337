/* The files of sprec --every. Each is named by its start, so they can be chosen without being read.
 */
#pragma once

#include "libsample/analysis/select/time_range.h"

/* "2027-01-31T14-05-00.250Z.pb.gz" */
struct interval_name {
    char text[48];
} interval_name_for(int64_t start_ns);
/* The start in a file's name, which may go on after ".pb.gz"; 0 if it is no such name. */
int64_t interval_name_start(const char *path);

/*
 * If all paths have such names, drops those that lie outside the range, sets *origin_ns to the
 * start of the first that there was, and writes the range to `resolved`, in a form that needs none
 * of the dropped files. Otherwise nothing changes.
 */
MUST_USE sp_error *keep_intervals_in_range(string_vec *paths, const char *time, int64_t *origin_ns,
                                           struct formatted_range *resolved);
