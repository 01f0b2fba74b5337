/*
 * A libdwarf instance over sections that elf_file.h has decompressed. Only this folder includes
 * libdwarf, and only this file and session.c handle the differences between its 2021 and 2.x APIs.
 */
#pragma once

#include "libsample/binary/elf/elf_file.h"

#include <dwarf.h>
#include <libdwarf.h>

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a session_interface;
#define rule_offset(entry) ((entry)->dw_offset)
#define rule_expression(entry) ((struct bytes){(entry)->dw_block.bl_data, (entry)->dw_block.bl_len})
#else
typedef Dwarf_Obj_Access_Interface session_interface;
#define rule_offset(entry) ((entry)->dw_offset_or_block_len)
#define rule_expression(entry) \
    ((struct bytes){(entry)->dw_block_ptr, (entry)->dw_offset_or_block_len})
#define dwarf_dealloc_fde_cie_list dwarf_fde_cie_list_dealloc
#endif

enum { MAX_SESSION_SECTIONS = 12 }; /* more than any caller exposes */

struct session_section {
    const char *name;
    struct elf_section *source;
    uint64_t offset, size; /* a .dwp concatenates the sections of many units */
};

/* Must not be moved once open: libdwarf's callbacks point to it. */
struct session {
    Dwarf_Debug debug;
    struct elf_file *file;
    struct session_section sections[MAX_SESSION_SECTIONS];
    size_t section_count;
    session_interface interface;
    char damage[160];
};

/* Makes a section visible to libdwarf. NULL if the file lacks it. `name` is borrowed. */
struct session_section *session_expose(struct session *session, const char *name);
bool session_open(struct session *session);
void session_close(struct session *session);
struct bytes session_bytes(const struct session *session, const struct session_section *section);
void session_record_error(struct session *session, const char *damage);

/* libdwarf's error handler: records the error and frees it. */
void session_handle_error(Dwarf_Error error, Dwarf_Ptr session);

/* Most calls pass no error pointer, and rely on the handler. Calls that can open a unit or follow
 * an index must use this macro: on damaged data, version 20210528 writes through that pointer. */
#define SESSION_CALL(session, function, ...)                  \
    ({                                                        \
        Dwarf_Error call_error = NULL;                        \
        int call_status = function(__VA_ARGS__, &call_error); \
        if (call_status == DW_DLV_ERROR && call_error)        \
            session_handle_error(call_error, session);        \
        call_status;                                          \
    })

static inline void release_die(Dwarf_Die *die)
{
    if (*die)
        dwarf_dealloc_die(*die);
    *die = NULL;
}

static inline void release_attribute(Dwarf_Attribute *attribute)
{
    if (*attribute)
        dwarf_dealloc_attribute(*attribute);
}

#define SCOPED_DIE SCOPED(release_die) Dwarf_Die
#define SCOPED_ATTRIBUTE SCOPED(release_attribute) Dwarf_Attribute

/* These return NULL or 0 if the data is absent or damaged. */
Dwarf_Die die_at(struct session *session, uint64_t offset);
Dwarf_Die die_first_child(Dwarf_Die die);
/* Frees the DIE and returns its next sibling. */
Dwarf_Die die_advance(struct session *session, Dwarf_Die die);
unsigned die_tag(Dwarf_Die die);
uint64_t die_offset(Dwarf_Die die);
bool die_has(Dwarf_Die die, Dwarf_Half name);
Dwarf_Attribute die_attribute(Dwarf_Die die, Dwarf_Half name, Dwarf_Half *form);
/* A constant, an index or a section offset. */
uint64_t attribute_number(Dwarf_Attribute attribute, Dwarf_Half form);
uint64_t die_number(Dwarf_Die die, Dwarf_Half name);

#define die_each_child(child, session, parent) \
    for (SCOPED_DIE child = die_first_child(parent); child; (child) = die_advance(session, child))
