/* Resolves a mapping to the file that was mapped, even if its path has been replaced since. */
#pragma once

#include "jit.h"
#include "kernel.h"

#include "libsample/trace/events/event.h"

struct image {
    uint32_t id;
    struct module *module;
    struct jit *jit; /* NULL unless the image is generated code */
    uint64_t inode;
    int64_t samples_as_program; /* samples of the processes whose executable this is */
    bool has_searched;          /* the search for its file has been done */
    bool is_function;           /* a single kernel function, named by the module's path */
    bool is_overwritten;
    bool is_used; /* see images_drop_unused() */
    int64_t checked_at_ns;
};

/* Where a process has part of an image. */
struct region {
    uint64_t start, end, offset;
    struct image *image;
};

struct images {
    const struct origin *origin;
    VEC(struct image *) list; /* NULL at the `free_ids` */
    id_vec free_ids;
    struct kernel kernel;
    struct elf_file *offered; /* see trace_offer_binary() */
    const struct image *first_program;
    struct image *interpreted; /* see image_for_interpreted_code() */

    struct interner keys;
    VEC(struct image *) image_of_key;
    struct interner build_id_paths;
    string_vec build_ids;
    struct arena arena;
};

void images_free(struct images *images);
/* Frees the images not marked `is_used`, and the others' replaced code, and clears the marks. No
 * site may borrow names from them. */
MUST_USE sp_error *images_drop_unused(struct images *images);
MUST_USE sp_error *images_set_build_id(struct images *images, const char *path,
                                       const char *build_id);
/* *jit is the image of the process's anonymous code, and is created on first use. */
MUST_USE sp_error *image_for_map(struct images *images, const struct event *event,
                                 struct image **jit, struct image **image);
/* Adds an image for a process's generated code. `parent` is its parent process's, or NULL. */
MUST_USE sp_error *image_for_jit(struct images *images, uint32_t pid, const struct image *parent,
                                 struct image **image);
/* The one image of all code that has source lines but no addresses. */
MUST_USE sp_error *image_for_interpreted_code(struct images *images, struct image **image);
/* Searches, once, for the file of an image from an imported recording. */
void image_seek_file(struct images *images, struct image *image);
bool image_is_overwritten(const struct images *images, struct image *image);
