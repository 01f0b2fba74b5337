#include "tail_calls.h"

/* These bound the cost of one search. */
enum { MAX_CHAIN_LENGTH = 6, MAX_FUNCTIONS = 64, MAX_FUNCTION_SIZE = 1 << 16 };

struct chain {
    size_t length;
    struct link {
        struct symbol function;
        uint64_t jump; /* the jump's address; 0 if unknown */
    } links[MAX_CHAIN_LENGTH];
};

/* A depth-first search for the chains of jumps from one function to another. */
struct search {
    const struct arch *arch;
    struct module *module;
    const struct site *callee;
    struct symbol goal;
    size_t functions_left;
    struct chain current, certain, possible;
    size_t certain_count, possible_count; /* possible chains end in a PLT stub of another name */
    bool is_ambiguous; /* an indirect jump or a search limit left the result open */
};

void tail_calls_free(struct tail_calls *calls)
{
    interner_free(&calls->gaps);
    vec_free(&calls->first_site);
    vec_free(&calls->sites);
}

static bool is_in_plt(const struct module *module, uint64_t address)
{
    return is_plt_section(elf_section_at(module->elf, address));
}

/* The length of a name without its PLT, version or compiler-generated suffix. */
static size_t stem_size(const char *name)
{
    static const char *const suffixes[] = {"@",      ".cold",       ".part.",
                                           ".isra.", ".constprop.", ".abi0"};
    size_t size = strlen(name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]);
        size = suffix ? MIN(size, (size_t)(suffix - name)) : size;
    }
    return size;
}

static bool have_same_stem(struct symbol a, struct symbol b)
{
    return a.name && b.name && stem_size(a.name) == stem_size(b.name) &&
           memcmp(a.name, b.name, stem_size(a.name)) == 0;
}

static sp_error *search_from(struct search *search, struct symbol function);

static sp_error *follow_jump(struct search *search, uint64_t target)
{
    struct symbol next;
    TRY(module_function(search->module, target, &next));
    if (!next.end || next.start != target)
        return NULL;
    bool is_stub = is_in_plt(search->module, target),
         is_goal = search->module == search->callee->code.module && target == search->goal.start;
    if (is_goal || (is_stub && have_same_stem(next, search->goal))) {
        search->certain = search->current;
        search->certain_count++;
    } else if (is_stub) {
        search->possible = search->current;
        search->possible_count++;
    } else {
        return search_from(search, next);
    }
    return NULL;
}

/* Tries every byte offset: bytes that only resemble a jump rarely target a function's start. */
static sp_error *search_from(struct search *search, struct symbol function)
{
    SCOPED_MEMORY byte_vec code = {0};
    /* This also ends a cycle, which may have been repeated any number of times. */
    if (search->current.length == MAX_CHAIN_LENGTH || !search->functions_left ||
        function.end - function.start > MAX_FUNCTION_SIZE) {
        search->is_ambiguous = true;
        return NULL;
    }
    search->functions_left--;
    TRY(module_code_between(search->module, function.start, function.end, &code));
    struct link *link = &search->current.links[search->current.length++];
    for (size_t at = 0; at < code.count && !search->is_ambiguous; at++) {
        struct jump jump;
        if (!search->arch->read_jump((struct bytes){code.items + at, code.count - at},
                                     function.start + at, &jump))
            continue;
        *link = (struct link){function, jump.address};
        search->is_ambiguous |= !jump.target;
        if (jump.target && (jump.target < function.start || jump.target >= function.end))
            TRY(follow_jump(search, jump.target));
    }
    search->current.length--;
    return NULL;
}

/* The unique chain if there is one; otherwise only the first function, which is certain. */
static struct chain best_chain(const struct search *search, struct symbol first)
{
    if (!search->is_ambiguous && search->certain_count == 1)
        return search->certain;
    if (!search->is_ambiguous && !search->certain_count && search->possible_count == 1)
        return search->possible;
    return (struct chain){1, {{.function = first}}};
}

/* Replaces a PLT stub with its function, if the callee's library defines it. */
static sp_error *resolve_stub(struct search *search, struct symbol *function)
{
    struct symbol stub = *function;
    *function = (struct symbol){0};
    search->module = search->callee->code.module;
    if (!stub.name || !search->module->elf || have_same_stem(stub, search->goal) ||
        is_in_plt(search->module, search->callee->code.address))
        return NULL;
    SCOPED_MEMORY char *name = strndup(stub.name, stem_size(stub.name));
    TRY(allocated(name));
    uint64_t address = symbols_address_of(&search->module->symbols, name);
    return address && address != search->goal.start
               ? module_function(search->module, address, function)
               : NULL;
}

static sp_error *fill_gap(struct tail_calls *calls, struct sites *sites, const struct site *callee,
                          const struct site *caller)
{
    struct search search = {sites->images->origin->arch, caller->code.module, callee,
                            .functions_left = MAX_FUNCTIONS};
    struct symbol first;
    if (callee->code.module->elf)
        TRY(module_function(callee->code.module, callee->code.address, &search.goal));
    TRY(module_function(search.module, caller->call_target, &first));
    bool via_stub = is_in_plt(search.module, caller->call_target);
    if (via_stub)
        TRY(resolve_stub(&search, &first));
    if (!first.end || (!via_stub && first.start != caller->call_target))
        return NULL;
    TRY(search_from(&search, first));
    /* The stub may have resolved to another library's function of that name, or to an ifunc. */
    if (via_stub && !search.certain_count)
        return NULL;
    struct chain chain = best_chain(&search, first);
    struct symbol inner = search.goal;
    for (size_t i = chain.length; i-- > 0;) {
        struct link link = chain.links[i];
        struct site *site = NULL;
        if (!have_same_stem(link.function, inner))
            TRY(site_in_same_segment(sites, via_stub ? callee : caller,
                                     link.jump ? link.jump : link.function.start,
                                     link.jump ? SITE_RUNNING : SITE_WHOLE_FUNCTION, &site));
        if (site)
            TRY(vec_push(&calls->sites, site->code.id));
        inner = link.function;
    }
    return NULL;
}

sp_error *tail_calls_restore(struct tail_calls *calls, struct sites *sites, struct site *callee,
                             struct site *caller, id_vec *frames)
{
    /* A site without a rule comes from a chain that another tool collected; leave it unchanged. */
    if (!callee || !caller || !callee->code.rule || !caller->code.rule)
        return NULL;
    TRY(site_read_code(sites, callee));
    TRY(site_read_code(sites, caller));
    if (!caller->call_target || !callee->function_start ||
        (callee->image == caller->image && callee->function_start == caller->call_target))
        return NULL;
    uint64_t key[] = {caller->image->id, caller->call_target, callee->image->id,
                      callee->function_start};
    uint32_t gap;
    TRY(intern(&calls->gaps, key, sizeof key, &gap));
    if (gap == calls->first_site.count) {
        TRY(vec_push(&calls->first_site, (uint32_t)calls->sites.count));
        TRY(fill_gap(calls, sites, callee, caller));
        TRY(vec_push(&calls->sites, NO_ID));
    }
    for (size_t at = calls->first_site.items[gap]; calls->sites.items[at] != NO_ID; at++)
        TRY(vec_push(frames, calls->sites.items[at]));
    return NULL;
}
