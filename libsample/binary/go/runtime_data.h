/* Locates Go's pclntab and the runtime's moduledata, without using symbols. */
#pragma once

#include "libsample/binary/elf/elf_file.h"

#define GO_1_18_MAGIC UINT32_C(0xfffffff0)
#define GO_1_20_MAGIC UINT32_C(0xfffffff1)

/* Word offsets in the pclntab header, after its first eight bytes. */
enum go_header_word {
    GO_FUNCTION_COUNT,
    GO_NAMES = 3,
    GO_UNIT_FILES,
    GO_FILE_NAMES,
    GO_VALUES,
    GO_FUNCTIONS,
};

/* Word offsets in moduledata. Fields after `text` move between Go releases. */
enum { GO_RECORD_TEXT = 22, GO_RECORD_WORDS = 48 };

struct go_runtime_data {
    uint64_t table; /* the pclntab's address; 0 if not found */
    uint64_t record[GO_RECORD_WORDS];
};

struct go_runtime_data go_runtime_data_of(const struct elf_file *file);
uint64_t go_header_word(const struct elf_file *file, struct bytes table, enum go_header_word word);
