#include "follow.h"

#include "path.h"

enum {
    CHUNK_SIZE = 256,         /* code is read in chunks, because each read may cost a system call */
    SMALL_CHUNK_SIZE = 48,    /* the chunk size for FOLLOW_EPILOGUE */
    MAX_PENDING_STATES = 512, /* bounds a search's memory; further branches are dropped */
    MAX_STEPS_TO_HALT = 16,   /* enough to pass a result to exit */
    RESULT_REGISTER = 0,      /* rax */
};

struct decoded {
    struct effect effect;
    uint32_t next;          /* index of the next instruction, or NO_ID if not cached */
    uint32_t search, calls; /* the last search to visit, and its call count here */
    struct value sp;
};

/* A path being explored, with the evidence that it has run into another function. */
struct state {
    struct path path;
    uint32_t calls;
    /* A noreturn call may be followed by another function, whose return would be mistaken for this
     * one's. At such a return, the stack pointer is exactly what it was at the call. */
    struct value sp_at_call;
    bool is_at_call, looks_like_new_function;
};

/* Paths with fewer calls are explored first. */
struct search {
    struct follower *follower;
    const struct code_source *source;
    size_t steps_left, chunk_size;
    VEC(struct state) pending, after_call;
    bool sp_varies; /* a loop moves the stack pointer */
    struct state best;
    struct value best_pc;
    enum { FOUND_NOTHING, FOUND_JUMP, FOUND_RETURN_WITHOUT_SP, FOUND_RETURN } found;
};

void decoded_code_free(struct decoded_code *code)
{
    keyed_free(&code->list);
}

void follower_free(struct follower *follower)
{
    disassembler_close(&follower->disassembler);
    arena_free(&follower->expressions);
}

static void search_free(struct search *search)
{
    vec_free(&search->pending);
    vec_free(&search->after_call);
}

static bool can_decode(struct follower *follower)
{
    if (!follower->tried_to_open && follower->arch->read_effect)
        succeeded(disassembler_open(&follower->disassembler, follower->arch));
    follower->tried_to_open = true;
    return follower->disassembler.current;
}

/* Decodes straight-line code from `address`, up to one chunk. */
static sp_error *decode_run(struct search *search, uint64_t address)
{
    struct decoded_code *known = search->source->decoded;
    struct follower *follower = search->follower;
    uint8_t buffer[CHUNK_SIZE];
    struct bytes code =
        search->source->read(search->source->context, address, buffer, search->chunk_size);
    size_t reserve = code.size == search->chunk_size ? MAX_INSTRUCTION_SIZE : 1;
    for (size_t left = search->steps_left + 1;; left--) {
        struct effect effect = follower->arch->read_effect(&follower->disassembler, code, address);
        bool is_last = effect.kind >= EFFECT_JUMP || !left || code.size < effect.size + reserve ||
                       keyed_find(&known->list, address + effect.size);
        uint32_t next = is_last ? NO_ID : (uint32_t)known->list.count + 1;
        TRY(keyed_add(&known->list, address, (struct decoded){.effect = effect, .next = next}));
        if (is_last)
            return NULL;
        address += effect.size;
        code = (struct bytes){code.data + effect.size, code.size - effect.size};
    }
}

static sp_error *find_decoded(struct search *search, uint64_t address, uint32_t *position)
{
    struct decoded_code *known = search->source->decoded;
    *position = int_map_get(&known->list.index, address);
    if (*position != NO_ID)
        return NULL;
    *position = (uint32_t)known->list.count;
    return decode_run(search, address);
}

static struct value sp_of(const struct search *search, const struct state *state)
{
    return state->path.registers[search->follower->arch->sp];
}

/* False if this search has already visited the instruction. */
static bool visit(struct search *search, const struct state *state, struct decoded *decoded)
{
    int32_t moved;
    if (decoded->search == search->follower->search_count) {
        search->sp_varies |= decoded->calls == state->calls &&
                             value_distance(decoded->sp, sp_of(search, state), &moved) && moved;
        return false;
    }
    decoded->search = search->follower->search_count;
    decoded->calls = state->calls;
    decoded->sp = sp_of(search, state);
    return true;
}

static void record_call(const struct search *search, struct state *state)
{
    int32_t above;
    bool is_outermost =
        !state->calls++ ||
        (value_distance(sp_of(search, state), state->sp_at_call, &above) && above > 0);
    if (is_outermost) {
        state->sp_at_call = sp_of(search, state);
        state->looks_like_new_function = false;
    }
    state->is_at_call = true;
}

static void watch_for_new_function(const struct search *search, struct state *state,
                                   const struct effect *effect)
{
    int32_t above;
    bool is_level = value_distance(sp_of(search, state), state->sp_at_call, &above) && !above;
    state->looks_like_new_function |= state->is_at_call && effect->kind == EFFECT_PADDING;
    state->looks_like_new_function |= !is_level;
    state->is_at_call = false;
}

/* `slot` is where the return address lies. */
static bool is_plausible_return(const struct search *search, const struct state *state,
                                struct value slot)
{
    int32_t above;
    bool is_by_sp = slot.root == search->follower->arch->sp && !slot.loads;
    if (is_by_sp && (search->sp_varies || (int32_t)slot.offsets[0] < 0))
        return false;
    return !(state->calls && state->looks_like_new_function &&
             value_distance(slot, state->sp_at_call, &above) && above <= 0);
}

static struct value address_of(struct value loaded)
{
    loaded.loads--;
    return loaded;
}

/* A function that removes a variable number of arguments moves its return address, and leaves an
 * unknown sp. The place that the address came from is then a lower bound for that sp. */
static void try_return(struct search *search, struct state *state, int32_t popped)
{
    const struct arch *arch = search->follower->arch;
    struct value slot = sp_of(search, state), pc = path_pop(&state->path, arch);
    bool has_sp = value_is_known(slot);
    if (!value_is_known(pc) ||
        (!has_sp && (pc.offsets[pc.loads] || search->found == FOUND_RETURN_WITHOUT_SP)))
        return;
    int32_t size = has_sp ? WORD_SIZE + popped : pc.loads ? WORD_SIZE : 0;
    if (!has_sp)
        slot = pc.loads ? address_of(pc) : (struct value){.root = arch->sp};
    if (!is_plausible_return(search, state, slot))
        return;
    slot.offsets[slot.loads] += (uint32_t)size;
    search->best = *state;
    search->best.path.registers[arch->sp] = slot;
    search->best_pc = pc;
    search->found = has_sp ? FOUND_RETURN : FOUND_RETURN_WITHOUT_SP;
}

/* True if the path continues. A target computable from the sample is kept as a last resort. */
static bool try_indirect_jump(struct search *search, struct state *state, uint8_t reg)
{
    if (reg == NO_REGISTER || (state->calls && reg == RESULT_REGISTER))
        return false;
    struct value target = state->path.registers[reg];
    if (target.root == ROOT_START) {
        state->path.pc = state->path.start + (uint64_t)(int32_t)target.offsets[0];
        return true;
    }
    if (!search->found && value_is_known(target) && value_is_known(sp_of(search, state)) &&
        (!target.loads || target.root == search->follower->arch->sp)) {
        search->best = *state;
        search->best_pc = target;
        search->found = FOUND_JUMP;
    }
    return false;
}

/* Back edges are taken first, to detect loops that move the stack pointer. */
static sp_error *take_branch(struct search *search, struct state *state, uint64_t target)
{
    bool goes_back = target < state->path.pc;
    if (search->pending.count < MAX_PENDING_STATES) {
        TRY(vec_push(&search->pending, *state));
        vec_last(&search->pending)->path.pc = goes_back ? state->path.pc : target;
    }
    state->path.pc = goes_back ? target : state->path.pc;
    return NULL;
}

static sp_error *explore(struct search *search, struct state *state)
{
    for (uint32_t position = NO_ID; search->steps_left; search->steps_left--) {
        if (position == NO_ID)
            TRY(find_decoded(search, state->path.pc, &position));
        struct decoded *decoded = &search->source->decoded->list.items[position];
        const struct effect *effect = &decoded->effect;
        if (!visit(search, state, decoded))
            return NULL;
        if (state->calls)
            watch_for_new_function(search, state, effect);
        path_apply(&state->path, search->follower->arch, effect);
        state->path.pc += effect->size;
        position = effect->kind < EFFECT_BRANCH ? decoded->next : NO_ID;
        switch (effect->kind) {
        case EFFECT_CALL:
            record_call(search, state);
            return search->after_call.count < MAX_PENDING_STATES
                       ? vec_push(&search->after_call, *state)
                       : NULL;
        case EFFECT_BRANCH:
            TRY(take_branch(search, state, effect->target));
            break;
        case EFFECT_JUMP:
            state->path.pc = effect->target;
            break;
        case EFFECT_JUMP_INDIRECT:
            if (!try_indirect_jump(search, state, effect->reg))
                return NULL;
            break;
        case EFFECT_JUMP_AWAY:
        case EFFECT_RETURN:
            try_return(search, state, effect->offset);
            return NULL;
        case EFFECT_STOP:
            return NULL;
        default:
            break;
        }
    }
    return NULL;
}

static sp_error *run_search(struct search *search)
{
    while (search->pending.count && search->steps_left && search->found != FOUND_RETURN) {
        struct state state = search->pending.items[--search->pending.count];
        TRY(explore(search, &state));
        if (!search->pending.count) {
            TRY(vec_append(&search->pending, search->after_call.items, search->after_call.count));
            search->after_call.count = 0;
        }
    }
    return NULL;
}

sp_error *follow_to_return(struct follower *follower, const struct code_source *source, uint64_t pc,
                           bool is_leaf, enum follow_limit limit, struct unwind_rule *rule)
{
    SCOPED(search_free)
    struct search search = {.follower = follower,
                            .source = source,
                            .steps_left = limit,
                            .chunk_size = limit == FOLLOW_EPILOGUE ? SMALL_CHUNK_SIZE : CHUNK_SIZE};
    if (!can_decode(follower))
        return NULL;
    follower->search_count++;
    struct state first = {0};
    path_begin(&first.path, pc);
    if (!is_leaf)
        record_call(&search, &first);
    TRY(vec_push(&search.pending, first));
    TRY(run_search(&search));
    if (!search.found || (search.found == FOUND_JUMP && limit != FOLLOW_FAR))
        return NULL;
    TRY(path_rule(&search.best.path, follower->arch, search.best_pc, &follower->expressions, rule));
    rule->kind = search.found == FOUND_JUMP ? RULE_JUMP : RULE_CODE;
    if (search.found == FOUND_RETURN_WITHOUT_SP)
        rule_add_register(rule, follower->arch->sp, CFI_UNDEFINED, 0);
    return NULL;
}

sp_error *follow_straight(struct follower *follower, const struct code_source *source,
                          uint64_t start, uint64_t address, bool *arrives)
{
    struct search search = {follower, source, .steps_left = CHUNK_SIZE, .chunk_size = CHUNK_SIZE};
    *arrives = true;
    while (*arrives && can_decode(follower)) {
        uint32_t position;
        TRY(find_decoded(&search, start, &position));
        const struct effect *effect = &source->decoded->list.items[position].effect;
        start += effect->size;
        if (start > address)
            break;
        *arrives = effect->kind < EFFECT_JUMP;
    }
    return NULL;
}

sp_error *follow_to_halt(struct follower *follower, const struct code_source *source, uint64_t pc,
                         bool *halts)
{
    struct search search = {follower, source, .steps_left = MAX_STEPS_TO_HALT,
                            .chunk_size = CHUNK_SIZE};
    *halts = false;
    for (; search.steps_left && can_decode(follower); search.steps_left--) {
        uint32_t position;
        TRY(find_decoded(&search, pc, &position));
        const struct effect *effect = &source->decoded->list.items[position].effect;
        *halts = effect->halts;
        if (effect->kind >= EFFECT_JUMP)
            break;
        pc += effect->size;
    }
    return NULL;
}
