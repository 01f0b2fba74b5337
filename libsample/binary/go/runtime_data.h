/* Finding Go's table, and the runtime's record of it (moduledata), in a file without symbols. */
#pragma once

#include "libsample/binary/elf_file.h"

#define GO_1_18_MAGIC UINT32_C(0xfffffff0)
#define GO_1_20_MAGIC UINT32_C(0xfffffff1)

/* Positions in the table's header, in words after its first eight bytes. */
enum go_header_word {
    GO_FUNCTION_COUNT,
    GO_NAMES = 3,
    GO_UNIT_FILES,
    GO_FILE_NAMES,
    GO_VALUES,
    GO_FUNCTIONS,
};

/* Positions in moduledata, in words. Those after `text` move between releases. */
enum { GO_RECORD_TEXT = 22, GO_RECORD_WORDS = 48 };

struct go_runtime_data {
    uint64_t table; /* its address; 0 if it was not found */
    uint64_t record[GO_RECORD_WORDS];
};

struct go_runtime_data go_runtime_data_of(const struct elf_file *file);
uint64_t go_header_word(const struct elf_file *file, struct bytes table, enum go_header_word word);
