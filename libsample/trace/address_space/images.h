/* From a mapping to the very file that was mapped, though its path may since mean another. */
#pragma once

#include "jit.h"
#include "kernel.h"
#include "libsample/trace/events/event.h"

struct image {
    uint32_t id;
    struct module *module;
    struct jit *jit; /* NULL unless it is generated code */
    uint64_t inode;
    int64_t samples_as_program; /* of the processes that mapped it first */
    bool is_sought;             /* its file has been looked for */
    bool is_function;           /* and its module's path is the name */
    bool is_overwritten;
    int64_t checked_at_ns;
};

/* All zeros, with `origin` set, is an empty set. */
struct images {
    const struct origin *origin;
    VEC(struct image *) list;
    struct kernel kernel;
    struct elf_file *offered; /* see trace_offer_binary() */
    const struct image *first_program;

    struct interner keys;
    id_vec image_of_key;
    struct interner build_id_paths;
    string_vec build_ids;
    struct arena arena;
};

void images_free(struct images *images);
MUST_USE sp_error *images_set_build_id(struct images *images, const char *path,
                                       const char *build_id);
/* *jit is the image for the process's anonymous code, and is made when first needed. */
MUST_USE sp_error *image_for_map(struct images *images, const struct event *event,
                                 struct image **jit, struct image **image);
/* For the generated code of a process; `parent` is that of the one it was forked from, or NULL. */
MUST_USE sp_error *image_for_jit(struct images *images, uint32_t pid, const struct image *parent,
                                 struct image **image);
/* Looks for the file of an image from a recording, once. */
void image_seek_file(struct images *images, struct image *image);
bool image_is_overwritten(const struct images *images, struct image *image);
