/* Finds the function to time in a process's program and libraries. */
#pragma once

#include "libsample/binary/exits.h"
#include "libsample/binary/lookup.h"
#include "libsample/record/recorder.h"
#include "libsample/trace/address_space/images.h"

/* What one file has. */
struct searched_image {
    struct module *module;
    bool is_program, was_passed_over;
    found_functions found;
    struct function_exits exits; /* empty until the function is chosen */
    uint64_t loader_hook;        /* in the dynamic loader: the function that debuggers watch */
};

struct locator {
    struct function_query query;
    struct search_paths paths;
    struct origin origin;
    struct images images;
    VEC(struct searched_image *) searched; /* by image id; NULL where there is no file */
    struct arena arena;
};

struct location {
    const struct searched_image *image; /* NULL if the process lacks the function */
    uint64_t bias;                      /* from the file's addresses to the process's */
    uint64_t loader_hook;               /* 0 for none */
    bool is_denied;                     /* the process's mappings may not be read */
};

/* The locator must not move afterwards. */
void locator_init(struct locator *locator, const struct record_options *options);
void locator_free(struct locator *locator);

/* Fails if the command's own program shows that the name cannot be used. */
MUST_USE sp_error *locator_check_command(struct locator *locator, const char *command);
/* Updates a process's location. Fails if the name is ambiguous, or cannot be timed. */
MUST_USE sp_error *locator_find(struct locator *locator, uint32_t pid, struct location *location);
/* Why none of the files so far has the function. */
sp_error *locator_explain_absence(struct locator *locator);
/* Warns of a library whose function of that name was passed over for another library's. */
MUST_USE sp_error *locator_note_namesakes(const struct locator *locator, struct recorder *recorder);
/* Warns of the inlined copies of a function that was found. This reads all of its file's DWARF. */
MUST_USE sp_error *locator_note_inlining(struct locator *locator, struct recorder *recorder);
