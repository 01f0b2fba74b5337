/* The files of one recording: perf.data and, with perf record --threads, a data.N for each CPU. */
#pragma once

#include "window.h"

#include "converters/import/converter.h"
#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <zstd.h>

/* The progress of one pass through a file. */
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
    int fd; /* -1 if the conversion owns the descriptor */
    byte_vec buffer;
    struct window window;
    struct perf_position position;
};

/* The first file contains the header. */
typedef VEC(struct perf_file *) perf_file_vec;

bool is_perf_data(struct bytes start);
/* Whether `folder` is a single recording. If so, `header` is the path of its header file. */
bool is_perf_folder(const char *folder, char header[PATH_MAX]);

MUST_USE sp_error *perf_files_open(perf_file_vec *files, struct conversion *conversion);
/* Adds the data.N files beside the first file, unless they are already open. */
MUST_USE sp_error *perf_files_open_parts(perf_file_vec *files);
void perf_files_rewind(perf_file_vec *files);
void perf_files_close(perf_file_vec *files);
