#include "scopes.h"

#include "demangle.h"

/* A stem is a name without clone suffixes. `unit_of_stem` holds 2 * unit + is_clone, or this. */
#define SEVERAL_UNITS (NO_ID - 1)

static uint64_t stem_key(const char *name)
{
    return hash_bytes(name, length_without_clone_suffixes(name), 0);
}

/* Indexes locals, then globals. A local clone of a global does not make the name ambiguous. */
static sp_error *index_stems(struct symbols *symbols)
{
    symbols->has_stems = true;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < symbols->origins.count; i++) {
            const char *name = symbols->names.items[i];
            uint32_t unit = symbols->origins.items[i].unit;
            bool is_clone = name[length_without_clone_suffixes(name)];
            if ((unit ? 0 : 1) != pass || strstr(name, ".cold"))
                continue;
            uint64_t key = stem_key(name);
            uint32_t known = int_map_get(&symbols->unit_of_stem, key);
            if (known == NO_ID && unit)
                TRY(int_map_put(&symbols->unit_of_stem, key, 2 * unit + is_clone));
            else if (known != NO_ID && known / 2 != unit && (unit || known % 2 == 0))
                TRY(int_map_put(&symbols->unit_of_stem, key, SEVERAL_UNITS));
        }
    return NULL;
}

sp_error *add_file_scope(struct symbols *symbols, struct symbol symbol, struct text *scope)
{
    uint32_t unit = symbol.origin ? symbol.origin->unit : 0;
    if (!unit)
        return NULL;
    if (!symbols->has_stems)
        TRY(index_stems(symbols));
    if (int_map_get(&symbols->unit_of_stem, stem_key(symbol.name)) != SEVERAL_UNITS)
        return NULL;
    const char *file = symbols->units.items[unit - 1];
    size_t ordinal = 1;
    for (size_t i = 0; i + 1 < unit; i++)
        ordinal += equal(symbols->units.items[i], file);
    text_add(scope, file);
    if (ordinal > 1)
        text_printf(scope, " #%zu", ordinal);
    return NULL;
}

/* UNIT$_$CLASS_$__$$_NAME$TYPE$TYPE$$RESULT, where the class may be a chain of outer routines. */
void add_pascal_scope(const char *symbol, struct text *scope)
{
    const char *name = strstr(symbol, "_$$_"), *owner = strstr(symbol, "$_$");
    if (!name)
        return;
    for (const char *at = owner && owner < name ? owner + strlen("$_$") : name; at < name; at++) {
        bool ends_step = starts_with(at, "_$_");
        text_add_bytes(scope, ends_step ? "." : at, 1);
        at += ends_step ? strlen("$_") : 0;
    }
    text_add(scope, scope->chars.count && !ends_with(text_string(scope), ".") ? "." : "");
    const char *separator = "(", *at = name + strlen("_$$_");
    for (; *at && !starts_with(at, "$$"); at++) {
        if (*at == '$')
            text_add(scope, separator);
        else
            text_add_bytes(scope, at, 1);
        separator = *at == '$' ? ", " : separator;
    }
    text_add(scope, *separator == ',' ? ")" : "");
}

/* Excludes the deliberate aliases of C libraries: weak, private or versioned symbols. */
static bool may_be_folded(const struct symbols *symbols, struct symbol symbol)
{
    if (!symbol.is_sized || !symbol.origin)
        return false;
    return is_mangled(symbol.name) || (!symbols->has_versions && *symbol.name != '_' &&
                                       !symbol.origin->is_weak && !strpbrk(symbol.name, "@$"));
}

sp_error *list_shared_names(const struct symbols *symbols, struct symbol symbol,
                            struct arena *arena, string_vec *names)
{
    const range_vec *ranges = &symbols->ranges;
    size_t end = vec_upper_bound(ranges, start, symbol.start), first = end;
    while (first && ranges->items[first - 1].start == symbol.start)
        first--;
    for (size_t i = first; end - first > 1 && i < end; i++) {
        struct symbol other = symbol_of_range(symbols, &ranges->items[i]);
        if (other.end != symbol.end || !may_be_folded(symbols, other))
            continue;
        TRY(vec_push(names, readable_name(arena, other.name)));
        TRY(allocated(*vec_last(names)));
    }
    vec_sort(names, compare_strings);
    size_t kept = 0;
    vec_each (name, names)
        if (!kept || !equal(*name, names->items[kept - 1]))
            names->items[kept++] = *name;
    names->count = kept > 1 ? kept : 0;
    return NULL;
}
