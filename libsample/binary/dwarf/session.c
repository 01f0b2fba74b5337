#include "session.h"

#include "libsample/binary/elf/guard.h"

#include <stdio.h>

struct bytes session_bytes(const struct session *session, const struct session_section *section)
{
    return bytes_slice(elf_section_bytes(session->file, section->source), section->offset,
                       section->size);
}

struct session_section *session_expose(struct session *session, const char *name)
{
    struct elf_section *source = elf_section_named(session->file, name);
    if (!source || session->section_count + 1 >= MAX_SESSION_SECTIONS)
        return NULL;
    /* As in ELF, section 0 is empty. */
    struct session_section *section = &session->sections[++session->section_count];
    *section = (struct session_section){name, source, 0, source->size};
    return section;
}

void session_record_error(struct session *session, const char *damage)
{
    if (!session->damage[0])
        snprintf(session->damage, sizeof session->damage, "%.*s", (int)strcspn(damage, " :("),
                 damage);
}

void session_handle_error(Dwarf_Error error, Dwarf_Ptr context)
{
    struct session *session = context;
    session_record_error(session, dwarf_errmsg(error));
    dwarf_dealloc_error(session->debug, error);
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Unsigned section_number;
typedef Dwarf_Small byte_order;
typedef Dwarf_Obj_Access_Section_a section_info;
#define SECTION_FIELD(name) as_##name
#define DW_OBJECT_MSB DW_END_big
#define DW_OBJECT_LSB DW_END_little
#else
typedef Dwarf_Half section_number;
typedef Dwarf_Endianness byte_order;
typedef Dwarf_Obj_Access_Section section_info;
#define SECTION_FIELD(name) name
#endif

static int get_section_info(void *context, section_number number, section_info *info, int *error)
{
    const struct session *session = context;
    *error = 0;
    if (number > session->section_count)
        return DW_DLV_NO_ENTRY;
    const struct session_section *section = &session->sections[number];
    *info = (section_info){
        .SECTION_FIELD(name) = number ? section->name : "",
        .SECTION_FIELD(type) = number ? SHT_PROGBITS : SHT_NULL,
        .SECTION_FIELD(addr) = number ? section->source->header.sh_addr : 0,
        .SECTION_FIELD(size) = section->size,
    };
    return DW_DLV_OK;
}

static int load_section(void *context, section_number number, Dwarf_Small **data, int *error)
{
    const struct session *session = context;
    if (!number || number > session->section_count)
        return DW_DLV_NO_ENTRY;
    *data = (Dwarf_Small *)session_bytes(session, &session->sections[number]).data;
    *error = *data ? 0 : DW_DLE_ZLIB_DATA_ERROR;
    return *data ? DW_DLV_OK : DW_DLV_ERROR;
}

static byte_order get_byte_order(void *context)
{
    return ((const struct session *)context)->file->big_endian ? DW_OBJECT_MSB : DW_OBJECT_LSB;
}

static Dwarf_Small get_word_size(void *context)
{
    return ((const struct session *)context)->file->word_size;
}

static Dwarf_Unsigned get_section_count(void *context)
{
    return ((const struct session *)context)->section_count + 1;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
/* libdwarf validates sizes against this, so it must cover the decompressed sections. */
static Dwarf_Unsigned get_file_size(void *context)
{
    const struct session *session = context;
    Dwarf_Unsigned size = session->file->image.size;
    for (size_t i = 1; i <= session->section_count; i++)
        size += session->sections[i].size;
    return size;
}

static const Dwarf_Obj_Access_Methods_a methods = {
    .om_get_section_info = get_section_info,
    .om_get_byte_order = get_byte_order,
    .om_get_length_size = get_word_size,
    .om_get_pointer_size = get_word_size,
    .om_get_filesize = get_file_size,
    .om_get_section_count = get_section_count,
    .om_load_section = load_section,
};
#define finish(debug) dwarf_object_finish(debug)
#else
static const Dwarf_Obj_Access_Methods methods = {
    .get_section_info = get_section_info,
    .get_byte_order = get_byte_order,
    .get_length_size = get_word_size,
    .get_pointer_size = get_word_size,
    .get_section_count = get_section_count,
    .load_section = load_section,
};
#define finish(debug) dwarf_object_finish(debug, NULL)
#endif

/* libdwarf opens and closes files using static buffers, which all sessions share. */
static pthread_mutex_t libdwarf_statics = PTHREAD_MUTEX_INITIALIZER;

bool session_open(struct session *session)
{
    if (!session->section_count)
        return false;
    session->interface = (session_interface){session, &methods};
    Dwarf_Error error = NULL;
    guard_lock(&libdwarf_statics);
    int status = dwarf_object_init_b(&session->interface, session_handle_error, session,
                                     DW_GROUPNUMBER_ANY, &session->debug, &error);
    guard_unlock(&libdwarf_statics);
    if (status != DW_DLV_OK)
        session->debug = NULL;
    if (status == DW_DLV_ERROR)
        session_handle_error(error, session);
    return status == DW_DLV_OK;
}

void session_close(struct session *session)
{
    guard_lock(&libdwarf_statics);
    if (session->debug)
        finish(session->debug);
    guard_unlock(&libdwarf_statics);
}

Dwarf_Die die_at(struct session *session, uint64_t offset)
{
    Dwarf_Die die;
    return SESSION_CALL(session, dwarf_offdie_b, session->debug, offset, true, &die) == DW_DLV_OK
               ? die
               : NULL;
}

Dwarf_Die die_first_child(Dwarf_Die die)
{
    Dwarf_Die child;
    return die && dwarf_child(die, &child, NULL) == DW_DLV_OK ? child : NULL;
}

Dwarf_Die die_advance(struct session *session, Dwarf_Die die)
{
    SCOPED_DIE current = die;
    SCOPED_DIE next = NULL;
    if (SESSION_CALL(session, dwarf_siblingof_b, session->debug, current, true, &next) != DW_DLV_OK)
        return next = NULL;
    /* A damaged sibling link could point backwards and cause an endless loop. */
    return die_offset(next) > die_offset(current) ? TAKE(next) : NULL;
}

unsigned die_tag(Dwarf_Die die)
{
    Dwarf_Half tag;
    return die && dwarf_tag(die, &tag, NULL) == DW_DLV_OK ? tag : 0;
}

uint64_t die_offset(Dwarf_Die die)
{
    Dwarf_Off offset;
    return dwarf_dieoffset(die, &offset, NULL) == DW_DLV_OK ? offset : 0;
}

bool die_has(Dwarf_Die die, Dwarf_Half name)
{
    Dwarf_Bool has;
    return die && dwarf_hasattr(die, name, &has, NULL) == DW_DLV_OK && has;
}

Dwarf_Attribute die_attribute(Dwarf_Die die, Dwarf_Half name, Dwarf_Half *form)
{
    Dwarf_Attribute attribute;
    *form = 0;
    if (!die || dwarf_attr(die, name, &attribute, NULL) != DW_DLV_OK)
        return NULL;
    dwarf_whatform(attribute, form, NULL);
    return attribute;
}

uint64_t attribute_number(Dwarf_Attribute attribute, Dwarf_Half form)
{
    Dwarf_Unsigned number;
    Dwarf_Signed signed_number;
    if (!attribute)
        return 0;
    if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
        return dwarf_formsdata(attribute, &signed_number, NULL) == DW_DLV_OK
                   ? (uint64_t)signed_number
                   : 0;
    int status = form == DW_FORM_sec_offset ? dwarf_global_formref(attribute, &number, NULL)
                                            : dwarf_formudata(attribute, &number, NULL);
    return status == DW_DLV_OK ? number : 0;
}

uint64_t die_number(Dwarf_Die die, Dwarf_Half name)
{
    Dwarf_Half form;
    SCOPED_ATTRIBUTE attribute = die_attribute(die, name, &form);
    return attribute_number(attribute, form);
}
