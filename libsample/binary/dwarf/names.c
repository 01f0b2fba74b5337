#include "names.h"

#include "line_table.h"
#include "units.h"

#include "libsample/base/name_marks.h"
#include "libsample/base/text.h"
#include "libsample/binary/symbols/demangle.h"

enum { MAX_HOPS = 16, MAX_NESTING = 64 }; /* damaged references may form a cycle */

static Dwarf_Die open_ref(struct die_ref ref)
{
    return ref.unit ? die_at(&ref.unit->owner->session, ref.offset) : NULL;
}

static void add_type(struct debug_info *info, struct die_ref type, int hops, struct text *out)
{
    SCOPED_DIE die = hops < MAX_HOPS ? open_ref(type) : NULL;
    const char *name = die ? die_string(info, type.unit, die, DW_AT_name) : "void";
    unsigned tag = die_tag(die);
    const char *suffix = tag == DW_TAG_pointer_type            ? "*"
                         : tag == DW_TAG_reference_type        ? "&"
                         : tag == DW_TAG_rvalue_reference_type ? "&&"
                         : tag == DW_TAG_const_type            ? " const"
                         : tag == DW_TAG_volatile_type         ? " volatile"
                         : tag == DW_TAG_restrict_type         ? ""
                                                               : NULL;
    if (suffix)
        add_type(info, die_reference(info, type.unit, die, DW_AT_type), hops + 1, out);
    text_add(out, suffix ?: name ?: "{unnamed}");
}

static void add_parameters(struct debug_info *info, struct die_ref function, struct text *out)
{
    SCOPED_DIE die = open_ref(function);
    const char *separator = "";
    text_add(out, "(");
    die_each_child (child, &function.unit->owner->session, die) {
        if (die_tag(child) != DW_TAG_formal_parameter || die_has(child, DW_AT_artificial))
            continue;
        text_add(out, separator);
        add_type(info, die_reference(info, function.unit, child, DW_AT_type), 0, out);
        separator = ", ";
    }
    text_add(out, ")");
}

static bool is_class(unsigned tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* The name of a DIE, or else of its specification or abstract origin. */
static const char *inherited_name(struct debug_info *info, struct die_ref ref)
{
    for (int hops = 0; ref.unit && hops < MAX_HOPS; hops++) {
        SCOPED_DIE die = open_ref(ref);
        const char *name = die_string(info, ref.unit, die, DW_AT_name);
        if (name)
            return name;
        struct die_ref next = die_reference(info, ref.unit, die, DW_AT_specification);
        ref = next.unit ? next : die_reference(info, ref.unit, die, DW_AT_abstract_origin);
    }
    return NULL;
}

/* The child of `parent` whose subtree contains `offset`. Counts unnamed classes up to it. */
static uint64_t child_containing(struct unit *unit, uint64_t parent, uint64_t offset,
                                 unsigned *unnamed)
{
    size_t known = parent == unit->die ? upper_bound(unit->top_level.items, unit->top_level.count,
                                                     sizeof offset, 0, offset)
                                       : 0;
    if (known)
        return unit->top_level.items[known - 1];
    SCOPED_DIE die = die_at(&unit->owner->session, parent);
    uint64_t container = 0;
    die_each_child (child, &unit->owner->session, die) {
        if (die_offset(child) > offset)
            break;
        container = die_offset(child);
        *unnamed += is_class(die_tag(child)) && !die_has(child, DW_AT_name);
    }
    return container;
}

static void add_qualifiers(struct debug_info *info, struct die_ref declaration,
                           bool is_call_operator, struct text *out)
{
    struct die_ref scope = {declaration.unit, declaration.unit->die};
    unsigned unnamed = 0;
    for (int depth = 0; depth < MAX_NESTING; depth++) {
        scope.offset = child_containing(scope.unit, scope.offset, declaration.offset, &unnamed);
        if (!scope.offset || scope.offset == declaration.offset)
            return;
        SCOPED_DIE die = open_ref(scope);
        unsigned tag = die_tag(die);
        if (tag == DW_TAG_lexical_block)
            continue;
        const char *name = inherited_name(info, scope);
        if (name || tag == DW_TAG_namespace)
            text_printf(out, "%s::", name ? name : "(anonymous namespace)");
        else
            text_printf(out, "{%s#%u}::", is_call_operator ? "lambda" : "unnamed",
                        MAX(unnamed, 1u));
        unnamed = 0;
    }
}

static uint64_t language_of(struct unit *unit)
{
    SCOPED_DIE die = unit->language ? NULL : die_at(&unit->owner->session, unit->die);
    return unit->language = die ? die_number(die, DW_AT_language) : unit->language;
}

static bool is_cpp(struct unit *unit)
{
    uint64_t language = language_of(unit);
    enum { CPP_17 = 0x2a, CPP_20 = 0x2b, CPP_23 = 0x3a };
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == CPP_17 || language == CPP_20 || language == CPP_23;
}

/* gcc emits no linkage name for C++ functions with internal linkage. Building a signature from the
 * DIEs distinguishes overloads and lambdas, and gives inlined and out-of-line copies one name. */
static sp_error *build_signature(struct debug_info *info, struct die_ref declaration,
                                 bool is_external, const char **name)
{
    SCOPED_TEXT signature = {0};
    add_qualifiers(info, declaration, starts_with(*name, "operator()"), &signature);
    if (is_external && !signature.chars.count && !strchr(*name, '<'))
        return text_check(&signature); /* main, or extern "C" */
    text_add(&signature, *name);
    add_parameters(info, declaration, &signature);
    TRY(text_check(&signature));
    return allocated(*name = readable_coroutine(&info->arena, text_string(&signature)));
}

/* Appends the enclosing modules, procedures or closures. Namespaces are already in the name. */
static void add_enclosing(struct debug_info *info, struct die_ref declaration, struct text *out)
{
    struct die_ref scope = {declaration.unit, declaration.unit->die};
    for (int depth = 0; depth < MAX_NESTING; depth++) {
        scope.offset =
            child_containing(scope.unit, scope.offset, declaration.offset, &(unsigned){0});
        if (!scope.offset || scope.offset == declaration.offset)
            return;
        SCOPED_DIE die = open_ref(scope);
        const char *name = inherited_name(info, scope);
        unsigned tag = die_tag(die);
        if (name && (tag == DW_TAG_module || tag == DW_TAG_subprogram ||
                     starts_with(name, "{closure") || starts_with(name, "{async")))
            text_printf(out, "%s%s", out->chars.count ? "::" : "", name);
    }
}

/* rustc's legacy mangling omits a function's type arguments and a closure's number. */
static sp_error *mark_scope(struct debug_info *info, struct die_ref declaration,
                            const char *own_name, struct function_name *found)
{
    SCOPED_TEXT scope = {0};
    bool is_rust = language_of(declaration.unit) == DW_LANG_Rust;
    if (is_rust && (!starts_with(found->system_name, "_ZN") || !strpbrk(own_name, "<{")))
        return NULL;
    if (!is_rust || *own_name == '{')
        add_enclosing(info, declaration, &scope);
    if (is_rust)
        text_printf(&scope, "%s%s", scope.chars.count ? "::" : "",
                    own_name + strcspn(own_name, "<{"));
    TRY(text_check(&scope));
    if (!scope.chars.count)
        return NULL;
    return allocated(found->system_name = arena_printf(&info->arena, "%s" SCOPE_MARK "%s",
                                                       found->system_name, text_string(&scope)));
}

static sp_error *collect_name(struct debug_info *info, struct die_ref ref,
                              struct function_name *found)
{
    struct die_ref declaration = ref;
    struct unit *first_unit = ref.unit;
    bool is_external = false;
    for (int hops = 0; ref.unit && hops < MAX_HOPS; hops++) {
        SCOPED_DIE die = open_ref(ref);
        declaration = ref;
        is_external |= die_has(die, DW_AT_external);
        found->name = found->name ?: die_string(info, ref.unit, die, DW_AT_name);
        if (!found->system_name)
            found->system_name = die_string(info, ref.unit, die, DW_AT_linkage_name)
                                     ?: die_string(info, ref.unit, die, DW_AT_MIPS_linkage_name);
        found->line = found->line ?: (uint32_t)die_number(die, DW_AT_decl_line);
        if (!found->file && die_has(die, DW_AT_decl_file)) {
            struct source_file file;
            TRY(unit_file(info, ref.unit, die_number(die, DW_AT_decl_file), &file));
            found->file = file.path;
        }
        struct die_ref next = die_reference(info, ref.unit, die, DW_AT_abstract_origin);
        ref = next.unit ? next : die_reference(info, ref.unit, die, DW_AT_specification);
    }
    /* gcc gives the body of an OpenMP region only a linkage name. */
    const char *own_name = found->name;
    found->system_name = found->system_name ?: own_name;
    bool mangled = found->system_name && is_mangled(found->system_name);
    if (mangled || (found->system_name && !own_name))
        TRY(allocated(found->name = readable_name(&info->arena, found->system_name)));
    if (!own_name)
        return NULL;
    if (is_cpp(declaration.unit) || is_cpp(first_unit))
        return mangled ? NULL : build_signature(info, declaration, is_external, &found->name);
    return mark_scope(info, declaration, own_name, found);
}

sp_error *function_name_of(struct debug_info *info, struct die_ref function,
                           const struct function_name **name)
{
    /* All the inlined copies of a function share one origin, and so one entry. */
    SCOPED_DIE die = open_ref(function);
    struct die_ref origin = die_reference(info, function.unit, die, DW_AT_abstract_origin);
    if (origin.unit)
        function = origin;
    struct debug_file *file = function.unit->owner;
    const struct function_name **known = keyed_find(&file->names, function.offset);
    if (known) {
        *name = *known;
        return NULL;
    }
    struct function_name found = {0};
    TRY(collect_name(info, function, &found));
    TRY(allocated(*name = arena_copy(&info->arena, &found, sizeof found)));
    return keyed_add(&file->names, function.offset, *name);
}
