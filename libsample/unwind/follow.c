#include "follow.h"

#include "path.h"

enum { CHUNK_SIZE = 256, GLANCE_SIZE = 48, MOST_WAYS = 512, RESULT_REGISTER = 0 };

struct decoded {
    struct effect effect;
    uint32_t next;          /* its position in the list, or NO_ID if that has to be looked up */
    uint32_t search, calls; /* the latest search that came here, and after how many calls */
    struct value sp;
};

/* A path, and what speaks against it. */
struct way {
    struct path path;
    uint32_t calls;
    /*
     * A call may never return, and be followed by another function, whose return would seem to be
     * ours. That return finds the stack pointer just where it was at the call.
     */
    struct value sp_at_call;
    bool is_at_call, looks_like_new_function;
};

/* Ways with fewer calls are tried first. */
struct search {
    struct follower *follower;
    const struct code_source *source;
    size_t steps_left, chunk_size;
    VEC(struct way) now, after_call;
    bool sp_varies; /* a loop moves the stack pointer */
    struct way best;
    struct value best_pc;
    enum { FOUND_NOTHING, FOUND_JUMP, FOUND_RETURN } found;
};

void decoded_code_free(struct decoded_code *code)
{
    int_map_free(&code->index);
    vec_free(&code->list);
}

void follower_free(struct follower *follower)
{
    disassembler_close(&follower->disassembler);
    arena_free(&follower->expressions);
}

static void search_free(struct search *search)
{
    vec_free(&search->now);
    vec_free(&search->after_call);
}

static bool can_decode(struct follower *follower)
{
    if (!follower->has_opened && follower->arch->read_effect)
        succeeded(disassembler_open(&follower->disassembler, follower->arch));
    follower->has_opened = true;
    return follower->disassembler.current;
}

/* Decodes on from `address`, as far as one read of the code goes. */
static sp_error *decode_run(struct search *search, uint64_t address)
{
    struct decoded_code *known = search->source->decoded;
    struct follower *follower = search->follower;
    uint8_t room[CHUNK_SIZE];
    struct bytes code =
        search->source->read(search->source->context, address, room, search->chunk_size);
    size_t reserve = code.size == search->chunk_size ? LONGEST_INSTRUCTION : 1;
    for (size_t left = search->steps_left + 1;; left--) {
        struct effect effect = follower->arch->read_effect(&follower->disassembler, code, address);
        TRY(vec_push(&known->list, (struct decoded){.effect = effect, .next = NO_ID}));
        TRY(int_map_put(&known->index, address, known->list.count - 1));
        address += effect.size;
        if (effect.kind >= EFFECT_JUMP || !left || code.size < effect.size + reserve ||
            int_map_get(&known->index, address) != NO_ID)
            return NULL;
        code = (struct bytes){code.data + effect.size, code.size - effect.size};
        vec_last(&known->list)->next = (uint32_t)known->list.count;
    }
}

static sp_error *find_decoded(struct search *search, uint64_t address, uint32_t *position)
{
    struct decoded_code *known = search->source->decoded;
    *position = int_map_get(&known->index, address);
    if (*position != NO_ID)
        return NULL;
    *position = (uint32_t)known->list.count;
    return decode_run(search, address);
}

static struct value sp_of(const struct search *search, const struct way *way)
{
    return way->path.registers[search->follower->arch->sp];
}

/* False if another way has been here. */
static bool visit(struct search *search, const struct way *way, struct decoded *decoded)
{
    int32_t moved;
    if (decoded->search == search->follower->search_count) {
        search->sp_varies |= decoded->calls == way->calls &&
                             value_distance(decoded->sp, sp_of(search, way), &moved) && moved;
        return false;
    }
    decoded->search = search->follower->search_count;
    decoded->calls = way->calls;
    decoded->sp = sp_of(search, way);
    return true;
}

static void note_call(const struct search *search, struct way *way)
{
    int32_t above;
    bool is_outermost =
        !way->calls++ || (value_distance(sp_of(search, way), way->sp_at_call, &above) && above > 0);
    if (is_outermost) {
        way->sp_at_call = sp_of(search, way);
        way->looks_like_new_function = false;
    }
    way->is_at_call = true;
}

static void watch_for_new_function(const struct search *search, struct way *way,
                                   const struct effect *effect)
{
    int32_t above;
    bool is_level = value_distance(sp_of(search, way), way->sp_at_call, &above) && !above;
    way->looks_like_new_function |= way->is_at_call && effect->kind == EFFECT_PADDING;
    way->looks_like_new_function |= !is_level;
    way->is_at_call = false;
}

static bool is_believable(const struct search *search, const struct way *way)
{
    int32_t above;
    struct value sp = sp_of(search, way);
    if (!value_is_known(sp))
        return false;
    bool is_by_sp = sp.root == search->follower->arch->sp && !sp.loads;
    if (is_by_sp && (search->sp_varies || (int32_t)sp.offsets[0] < 0))
        return false;
    return !(way->calls && way->looks_like_new_function &&
             value_distance(sp, way->sp_at_call, &above) && above <= 0);
}

static void try_return(struct search *search, struct way *way, int32_t popped)
{
    const struct arch *arch = search->follower->arch;
    if (!is_believable(search, way))
        return;
    struct value pc = path_pop(&way->path, arch);
    if (!value_is_known(pc))
        return;
    path_apply(
        &way->path, arch,
        &(struct effect){.kind = EFFECT_SET, .reg = arch->sp, .base = arch->sp, .offset = popped});
    search->best = *way;
    search->best_pc = pc;
    search->found = FOUND_RETURN;
}

/* True if the way goes on. A target that each sample's registers give is kept as a last resort. */
static bool try_indirect_jump(struct search *search, struct way *way, uint8_t reg)
{
    if (reg == NO_REGISTER || (way->calls && reg == RESULT_REGISTER))
        return false;
    struct value target = way->path.registers[reg];
    if (target.root == ROOT_START) {
        way->path.pc = way->path.start + (uint64_t)(int32_t)target.offsets[0];
        return true;
    }
    if (!search->found && value_is_known(target) && value_is_known(sp_of(search, way)) &&
        (!target.loads || target.root == search->follower->arch->sp)) {
        search->best = *way;
        search->best_pc = target;
        search->found = FOUND_JUMP;
    }
    return false;
}

/* Loops are closed first, to see whether they move the stack pointer. */
static sp_error *take_branch(struct search *search, struct way *way, uint64_t target)
{
    bool goes_back = target < way->path.pc;
    if (search->now.count < MOST_WAYS) {
        TRY(vec_push(&search->now, *way));
        vec_last(&search->now)->path.pc = goes_back ? way->path.pc : target;
    }
    way->path.pc = goes_back ? target : way->path.pc;
    return NULL;
}

static sp_error *follow_way(struct search *search, struct way *way)
{
    for (uint32_t position = NO_ID; search->steps_left; search->steps_left--) {
        if (position == NO_ID)
            TRY(find_decoded(search, way->path.pc, &position));
        struct decoded *decoded = &search->source->decoded->list.items[position];
        const struct effect *effect = &decoded->effect;
        if (!visit(search, way, decoded))
            return NULL;
        if (way->calls)
            watch_for_new_function(search, way, effect);
        path_apply(&way->path, search->follower->arch, effect);
        way->path.pc += effect->size;
        position = effect->kind < EFFECT_BRANCH ? decoded->next : NO_ID;
        switch (effect->kind) {
        case EFFECT_CALL:
            note_call(search, way);
            return search->after_call.count < MOST_WAYS ? vec_push(&search->after_call, *way)
                                                        : NULL;
        case EFFECT_BRANCH:
            TRY(take_branch(search, way, effect->target));
            break;
        case EFFECT_JUMP:
            way->path.pc = effect->target;
            break;
        case EFFECT_JUMP_INDIRECT:
            if (!try_indirect_jump(search, way, effect->reg))
                return NULL;
            break;
        case EFFECT_JUMP_AWAY:
        case EFFECT_RETURN:
            try_return(search, way, effect->offset);
            return NULL;
        case EFFECT_STOP:
            return NULL;
        default:
            break;
        }
    }
    return NULL;
}

static sp_error *search_ways(struct search *search)
{
    while (search->now.count && search->steps_left && search->found != FOUND_RETURN) {
        struct way way = search->now.items[--search->now.count];
        TRY(follow_way(search, &way));
        if (!search->now.count) {
            TRY(vec_append(&search->now, search->after_call.items, search->after_call.count));
            search->after_call.count = 0;
        }
    }
    return NULL;
}

sp_error *follow_to_return(struct follower *follower, const struct code_source *source, uint64_t pc,
                           bool is_leaf, enum follow_reach reach, struct unwind_rule *rule)
{
    static const size_t most_steps[] = {
        [FOLLOW_GLANCE] = 4, [FOLLOW_NEAR] = 1000, [FOLLOW_FAR] = 50000};
    SCOPED(search_free)
    struct search search = {.follower = follower,
                            .source = source,
                            .steps_left = most_steps[reach],
                            .chunk_size = reach == FOLLOW_GLANCE ? GLANCE_SIZE : CHUNK_SIZE};
    if (!can_decode(follower))
        return NULL;
    follower->search_count++;
    struct way first = {0};
    path_begin(&first.path, pc);
    if (!is_leaf)
        note_call(&search, &first);
    TRY(vec_push(&search.now, first));
    TRY(search_ways(&search));
    if (!search.found || (search.found == FOUND_JUMP && reach != FOLLOW_FAR))
        return NULL;
    TRY(path_rule(&search.best.path, follower->arch, search.best_pc, &follower->expressions, rule));
    rule->kind = search.found == FOUND_JUMP ? RULE_JUMP : RULE_CODE;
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
