/*
 * The lines that `perf script` prints. Its -F option can drop any field, but not reorder them:
 *
 *   COMM PID/TID [CPU] MISC DATE CLOCK TIME: PERIOD EVENT: PAYLOAD FRAME     a sample's heading
 *   <tab>ADDRESS SYMBOL+0xOFFSET (LIBRARY)                                   a call chain's frame
 *     FILE:LINE                                                              the frame's source
 */
#pragma once

#include "libsample/base/lines.h"

struct span {
    const char *text;
    size_t size;
};

static inline bool span_is(struct span span, const char *text)
{
    return span.size == strlen(text) && (!span.size || memcmp(span.text, text, span.size) == 0);
}

struct heading {
    struct span comm, event;
    int64_t pid, tid, period;
    int64_t time_us;
    bool has_pid, has_tid, has_cpu, has_time, has_period;
    bool is_record;    /* a PERF_RECORD_ line, which is not a sample */
    bool is_certain;   /* if not, only a call chain below shows that this is a heading */
    const char *frame; /* the rest of the line from the sampled address on, or NULL */
};

struct frame_text {
    uint64_t address;
    struct span symbol, library;
    bool inlined;
};

struct source_text {
    struct span file; /* empty where perf found none */
    int64_t line;
    bool inlined;
};

/* Cuts off the registers, instruction bytes and page sizes that can end a sample. */
void drop_trailing_fields(char *line);
/* "|LINE TEXT", which can follow a sample. */
bool is_source_code(const char *line);
/* Any text could be a thread's name, so parsing cannot fail. */
struct heading parse_heading(const char *line);
bool starts_with_address(const char *line);
bool parse_frame(const char *line, struct frame_text *frame);
bool parse_source(const char *line, struct source_text *source);
