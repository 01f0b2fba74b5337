/* The files of one recording: a perf.data, and from perf record --threads a data.N for each CPU. */
#pragma once

#include "window.h"

#include "converters/import/converter.h"
#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <zstd.h>

/* How far one pass has come in a file. */
struct perf_position {
    uint64_t offset, end; /* `end` is UINT64_MAX if it is not known */
    uint64_t time;        /* of the latest record */
    bool is_done;
    ZSTD_DCtx *zstd;
    byte_vec unpacked;
    uint64_t unpacked_bytes;
};

struct perf_file {
    struct text name;
    int fd; /* -1 for the conversion's own */
    byte_vec buffer;
    struct window window;
    struct perf_position position;
};

/* The first has the header. */
typedef VEC(struct perf_file *) perf_file_vec;

bool is_perf_data(struct bytes start);
/* Whether `folder` is one recording, and no collection of profiles. If so, `header` is its path. */
bool is_perf_folder(const char *folder, char header[PATH_MAX]);

MUST_USE sp_error *perf_files_open(perf_file_vec *files, struct conversion *conversion);
/* Adds the data.N files beside the first, unless they are there. */
MUST_USE sp_error *perf_files_open_parts(perf_file_vec *files);
void perf_files_rewind(perf_file_vec *files);
void perf_files_close(perf_file_vec *files);
