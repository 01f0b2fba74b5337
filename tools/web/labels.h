/* The labels of a page's samples, numbered alike for all its profiles. */
#pragma once

#include "libsample/analysis/select/stacks.h"

struct page_label {
    uint32_t key;
    const char *text;
    /* Of a thread or a process, from its costliest label set; else "". Only a main thread has a
     * command. */
    const char *name, *command;
    double weight;
    bool is_of_main_thread;
};

struct page_labels {
    bool has_ids; /* false if runs are compared, whose threads and processes have other ids */
    struct interner keys, texts;
    struct interner sets; /* arrays of indices into `values` */
    VEC(struct page_label) values;
};

/* Numbers the selected label sets. `ids` is by the profile's label set. */
MUST_USE sp_error *labels_add(struct page_labels *labels, const struct stacks *stacks, id_vec *ids);
void labels_free(struct page_labels *labels);
