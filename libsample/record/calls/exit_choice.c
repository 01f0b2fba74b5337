#include "exit_choice.h"

/* An address may cost a few calls' worth of hits for each call, and 5 ms to begin with. */
enum { STRAYS_PER_CALL = 4, FREE_STRAYS = 1000 };

static sp_error *find_address(struct exit_choice *choice, uint64_t address,
                              struct exit_address **known)
{
    choice->is_outdated |= !keyed_find(&choice->addresses, address);
    return keyed_find_or_add(&choice->addresses, address, *known,
                             (struct exit_address){.address = address});
}

sp_error *exit_choice_start(struct exit_choice *choice, const struct function_exits *exits,
                            uint64_t bias, const struct exit_choice *parent)
{
    struct exit_address *known;
    *choice = (struct exit_choice){exits, bias, .is_outdated = true};
    if (parent && parent->exits == exits && parent->bias == bias) {
        choice->calls = parent->calls;
        choice->ended = parent->ended;
        choice->missed = parent->missed;
        vec_each (address, &parent->addresses)
            TRY(keyed_add(&choice->addresses, address->address, *address));
    } else if (exits->call_sites.count <= MAX_EXIT_SLOTS) {
        vec_each (site, &exits->call_sites)
            TRY(find_address(choice, *site + bias, &known));
    }
    return NULL;
}

void exit_choice_free(struct exit_choice *choice)
{
    keyed_free(&choice->addresses);
}

sp_error *exit_choice_note_call(struct exit_choice *choice, uint64_t return_address)
{
    struct exit_address *known;
    TRY(find_address(choice, return_address, &known));
    known->calls++;
    choice->calls++;
    return NULL;
}

void exit_choice_note_end(struct exit_choice *choice, bool was_seen)
{
    choice->is_outdated |= !was_seen;
    if (!choice->prefers_callers)
        *(was_seen ? &choice->ended : &choice->missed) += 1;
}

sp_error *exit_choice_note_stray(struct exit_choice *choice, uint64_t address)
{
    struct exit_address *known;
    TRY(find_address(choice, address, &known));
    known->is_banned |= ++known->strays > FREE_STRAYS + STRAYS_PER_CALL * choice->calls;
    choice->is_outdated |= known->is_banned;
    return NULL;
}

static bool is_usable(const struct exit_choice *choice, uint64_t address)
{
    const struct exit_address *known = keyed_find(&choice->addresses, address);
    return !(known && known->is_banned) &&
           !addresses_contain(&choice->exits->entries, address - choice->bias);
}

/* Returns whether every call that returns is then seen. */
static bool add_returns(const struct exit_choice *choice, address_vec *wanted)
{
    bool is_complete = !choice->exits->has_other_exits;
    vec_each (instruction, &choice->exits->returns) {
        uint64_t address = *instruction + choice->bias;
        if (addresses_contain(wanted, address))
            continue;
        bool fits = wanted->count < choice->slot_count && is_usable(choice, address);
        is_complete &= fits;
        if (fits)
            wanted->items[wanted->count++] = address;
    }
    return is_complete;
}

/* Returns the share of the calls so far that return to the added addresses. */
static double add_callers(const struct exit_choice *choice, address_vec *wanted)
{
    int64_t covered = 0;
    while (wanted->count < choice->slot_count) {
        const struct exit_address *best = NULL;
        vec_each (known, &choice->addresses)
            if ((known->calls || !known->strays) && (!best || known->calls > best->calls) &&
                is_usable(choice, known->address) && !addresses_contain(wanted, known->address))
                best = known;
        if (!best)
            break;
        covered += best->calls;
        wanted->items[wanted->count++] = best->address;
    }
    return choice->calls ? (double)covered / (double)choice->calls : 1;
}

void exit_choice_review(struct exit_choice *choice)
{
    address_vec returns = {(uint64_t[MAX_EXIT_SLOTS]){0}, 0, MAX_EXIT_SLOTS},
                callers = {(uint64_t[MAX_EXIT_SLOTS]){0}, 0, MAX_EXIT_SLOTS},
                slots = {choice->slots, choice->slot_count, MAX_EXIT_SLOTS};
    double returns_share =
        (double)(choice->ended + 1) / (double)(choice->ended + choice->missed + 1);
    bool is_complete = add_returns(choice, &returns);
    choice->prefers_callers = !is_complete && add_callers(choice, &callers) >= returns_share;
    choice->is_outdated = false;
    address_vec *wanted = choice->prefers_callers ? &callers : &returns;
    if (choice->prefers_callers)
        add_returns(choice, wanted);
    else if (!is_complete)
        add_callers(choice, wanted);
    vec_each (slot, &slots)
        *slot = addresses_contain(wanted, *slot) ? *slot : 0;
    vec_each (address, wanted)
        vec_each (slot, &slots)
            if (!*slot && !addresses_contain(&slots, *address))
                *slot = *address;
}
