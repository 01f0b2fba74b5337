#include "lookup.h"

#include "libsample/binary/symbols/demangle.h"

#include <ctype.h>
#include <stdio.h>

enum fit { FIT_NONE, FIT_WITHOUT_SCOPES, FIT_WITHOUT_PARAMETERS, FIT_EXACT };

struct function_query function_query_parse(const char *text)
{
    struct function_query query = {.name = text};
    size_t size = strcspn(text, ":[(<");
    if (size && text[size] == ':' && text[size + 1] != ':') {
        snprintf(query.file, sizeof query.file, "%.*s", (int)size, text);
        query.name = text + size + 1;
    }
    return query;
}

/* Removes parameters, template arguments and ABI tags. */
static void add_bare_name(struct text *bare, const char *name)
{
    int depth = 0;
    for (const char *at = name; *at; at++) {
        size_t operator_size = starts_with(at, "operator()") ? strlen("operator()")
                               : starts_with(at, "operator")
                                   ? strlen("operator") + strspn(at + strlen("operator"), "<>=-[]")
                                   : 0;
        if (operator_size) {
            text_add_bytes(bare, at, depth ? 0 : operator_size);
            at += operator_size - 1;
            continue;
        }
        depth += strchr("(<[", *at) != NULL;
        text_add_bytes(bare, at, !depth);
        depth -= depth && strchr(")>]", *at);
    }
    if (ends_with(text_string(bare), " const"))
        text_truncate(bare, strlen(text_string(bare)) - strlen(" const"));
}

static bool ends_in_scope(const char *name, const char *wanted)
{
    size_t size = strlen(name), wanted_size = strlen(wanted);
    return size > wanted_size && ends_with(name, wanted) && name[size - wanted_size - 1] == ':';
}

static enum fit fit_of(const char *name, const char *wanted)
{
    SCOPED_TEXT bare = {0};
    if (equal(name, wanted))
        return FIT_EXACT;
    add_bare_name(&bare, name);
    return equal(text_string(&bare), wanted) ? FIT_WITHOUT_PARAMETERS
           : ends_in_scope(text_string(&bare), wanted) || ends_in_scope(name, wanted)
               ? FIT_WITHOUT_SCOPES
               : FIT_NONE;
}

/* A word that every fitting symbol contains, so that the others need no demangling. */
static void add_telltale(struct text *word, const char *wanted)
{
    SCOPED_TEXT bare = {0};
    add_bare_name(&bare, wanted);
    const char *start = text_string(&bare), *end = start + strlen(start), *at = end;
    while (at > start && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
        at--;
    text_add(word, strstr(wanted, "operator") ? "" : at);
}

struct match {
    struct symbol symbol;
    const char *name, *source;
};

typedef VEC(struct match) match_vec;

static sp_error *list_matches(struct module *module, const struct function_query *query,
                              enum fit best, match_vec *matches)
{
    const struct symbols *symbols = &module->symbols;
    SCOPED_TEXT telltale = {0};
    add_telltale(&telltale, query->name);
    TRY(module_symbol(module, 0, &(struct symbol){0}));
    vec_each (range, &symbols->ranges) {
        struct match match = {.symbol = symbol_of_range(symbols, range)};
        const char *symbol = match.symbol.name;
        uint32_t unit = match.symbol.origin ? match.symbol.origin->unit : 0;
        match.source = unit ? base_name(symbols->units.items[unit - 1]) : "";
        if (!strstr(symbol, text_string(&telltale)) || strstr(symbol, ".cold") ||
            ends_with(symbol, "@plt") ||
            (*query->file && !equal(query->file, match.source) &&
             !equal(query->file, base_name(module->path))))
            continue;
        arena_reset(&module->arena);
        TRY(allocated(match.name = readable_name(&module->arena, symbol)));
        enum fit fit = equal(symbol, query->name) ? FIT_EXACT : fit_of(match.name, query->name);
        if (fit < best)
            continue;
        matches->count = fit > best ? 0 : matches->count;
        best = fit;
        TRY(intern_copy(&module->strings, match.name, &match.name));
        TRY(vec_push(matches, match));
    }
    return NULL;
}

static bool is_clone(const struct match *match)
{
    return match->symbol.name[length_without_clone_suffixes(match->symbol.name)];
}

/* Whole functions come first, and last the parts that one of those calls. */
static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return 4 * COMPARE(!!strstr(a->symbol.name, ".part"), !!strstr(b->symbol.name, ".part")) +
           2 * COMPARE(is_clone(a), is_clone(b)) + COMPARE(a->symbol.start, b->symbol.start);
}

/* A clone is local even if its function is not. Link-time optimization numbers equal names. */
static bool belongs_to(const struct match *match, const struct found_function *function)
{
    if (addresses_contain(&function->entries, match->symbol.start))
        return true;
    if (!equal(match->name, function->name) ||
        (strstr(match->symbol.name, ".lto_priv") && strstr(function->symbol, ".lto_priv")))
        return false;
    return equal(match->source, function->source) || (is_clone(match) && !*function->source);
}

static sp_error *add_match(struct module *module, const struct match *match, size_t first,
                           found_functions *found)
{
    size_t at = first;
    while (at < found->count && !belongs_to(match, &found->items[at]))
        at++;
    if (at == found->count)
        TRY(vec_push(found,
                     (struct found_function){module, match->name, match->source, match->symbol.name,
                                             .is_indirect = match->symbol.origin &&
                                                            match->symbol.origin->is_indirect}));
    address_vec *entries = &found->items[at].entries;
    bool is_known = addresses_contain(entries, match->symbol.start) ||
                    (entries->count && strstr(match->symbol.name, ".part"));
    return is_known ? NULL : vec_push(entries, match->symbol.start);
}

sp_error *lookup_function(struct module *module, const struct function_query *query,
                          bool may_omit_scopes, found_functions *found)
{
    SCOPED_MEMORY match_vec matches = {0};
    size_t first = found->count;
    TRY(list_matches(module, query, may_omit_scopes ? FIT_WITHOUT_SCOPES : FIT_WITHOUT_PARAMETERS,
                     &matches));
    vec_sort(&matches, compare_matches);
    /* Only local symbols have a source file, so a binary's name selects its global function. */
    bool wants_global = false;
    vec_each (match, &matches)
        wants_global |= *query->file && !*match->source;
    vec_each (match, &matches)
        if (!wants_global || !*match->source || is_clone(match))
            TRY(add_match(module, match, first, found));
    return NULL;
}

void found_functions_free(found_functions *found)
{
    vec_each (function, found)
        vec_free(&function->entries);
    vec_free(found);
}

struct inlined_search {
    struct module *module;
    const char *name;
    string_vec *hosts;
};

static sp_error *note_inlined(void *context, const char *name, const char *host)
{
    const struct inlined_search *search = context;
    if (fit_of(name, search->name) == FIT_NONE)
        return NULL;
    TRY(intern_copy(&search->module->strings, host, &host));
    vec_each (known, search->hosts)
        if (*known == host)
            return NULL;
    return vec_push(search->hosts, host);
}

sp_error *lookup_inlined(struct module *module, const char *name, string_vec *hosts)
{
    struct inlined_search search = {module, name, hosts};
    hosts->count = 0;
    return module_visit_inlined(module, (struct inlined_visitor){&search, note_inlined});
}

sp_error *lookup_similar(struct module *module, struct suggestions *suggestions)
{
    TRY(module_symbol(module, 0, &(struct symbol){0}));
    vec_each (symbol, &module->symbols.names) {
        struct suggestions trial = {.wanted = suggestions->wanted};
        const char *name;
        if (ends_with(*symbol, "@plt") || !suggestions_offer(&trial, *symbol))
            continue;
        arena_reset(&module->arena);
        TRY(allocated(name = readable_name(&module->arena, *symbol)));
        TRY(intern_copy(&module->strings, name, &name));
        suggestions_offer(suggestions, name);
    }
    return NULL;
}
