#include "path.h"

#include "goroutines.h"
#include "run_queues.h"
#include "slack.h"

#define NO_DOUBT INT64_MAX

/* A part of a chain that is yet to be walked. */
struct stretch {
    uint32_t link;
    int64_t from, to;
    bool is_detour;
    bool is_guess; /* which of the chains it is, as far as `from` */
};

struct walk {
    struct path *path;
    struct wakers wakers;
    struct chains chains;
    struct migrations migrations;

    VEC(struct stretch) stretches; /* the latest last */
    int64_t doubt_from;     /* the start of the earliest wait at which a guess chose the chain */
    crowd_vec chain_counts; /* made when the first doubt comes */
};

static void walk_free(struct walk *walk)
{
    wakers_free(&walk->wakers);
    chains_release(&walk->chains);
    migrations_free(&walk->migrations);

    vec_free(&walk->stretches);
    vec_free(&walk->chain_counts);
}

void path_free(struct path *path)
{
    vec_free(&path->legs);
    vec_free(&path->roles);
    vec_free(&path->hand_overs);
}

const struct leg *path_leg_at(const struct path *path, uint32_t life, int64_t time)
{
    const struct leg *leg = vec_floor(&path->legs, from, (uint64_t)time);
    return leg && leg->life == life && time < leg->to ? leg : NULL;
}

/* A chain can lead through a thread that is awake, or in a wait that no other thread ends. */
static sp_error *count_chains(struct walk *walk)
{
    vec_each (link, &walk->chains.links) {
        const struct life *life = &walk->wakers.history->lives.items[link->life];
        bool is_own_wait =
            link->turn && link->woken_at != STILL_OPEN &&
            (link->waker == NO_ID ||
             (link->has_guessed_waker && life->waits.items[link->turn - 1].may_end_alone));
        TRY(crowds_add(&walk->chain_counts,
                       is_own_wait ? awake_until(life, link->turn - 1) : link->woken_at,
                       awake_until(life, link->turn)));
    }
    crowds_sum(&walk->chain_counts);
    return NULL;
}

/* Moves *time back, at most to `from`, for as long as the doubt lasts: until there is only one
 * chain. */
static sp_error *pass_doubt(struct walk *walk, int64_t from, int64_t *time)
{
    if (!walk->chain_counts.count)
        TRY(count_chains(walk));
    *time = MAX(MIN(*time, walk->doubt_from), from);
    const struct crowd *crowd = vec_floor(&walk->chain_counts, time, (uint64_t)(*time - 1));
    for (; crowd && crowd->count > 1 && *time > from;
         crowd = crowd > walk->chain_counts.items ? crowd - 1 : NULL)
        *time = MAX((int64_t)crowd->time, from);
    walk->doubt_from = *time == from ? walk->doubt_from : NO_DOUBT;
    return NULL;
}

/* Adds the leg that ends the stretch, as far back as `leg.from`. */
static sp_error *go_back(struct walk *walk, struct stretch *stretch, struct leg leg)
{
    leg.life = walk->chains.links.items[stretch->link].life;
    leg.is_detour = stretch->is_detour;
    leg.from = MIN(MAX(leg.from, stretch->from), stretch->to);
    leg.basis = stretch->is_guess ? BASIS_GUESSED : leg.basis;
    struct leg guess = leg;
    guess.basis = BASIS_GUESSED;
    guess.from = guess.to = stretch->to;
    if (walk->doubt_from != NO_DOUBT)
        TRY(pass_doubt(walk, leg.from, &guess.from));
    leg.to = guess.from;
    stretch->to = leg.from;
    if (guess.from < guess.to)
        TRY(vec_push(&walk->path->legs, guess));
    return leg.from < leg.to ? vec_push(&walk->path->legs, leg) : NULL;
}

static sp_error *judge_inference(struct walk *walk, const struct link *link,
                                 const struct past_wait *wait, int64_t length)
{
    struct waker inferred;
    if (!walk->wakers.history->has_wakers || link->has_guessed_waker || wait->kind == WAIT_SPIN)
        return NULL;
    TRY(waker_find(&walk->wakers, link->life, link->turn - 1, false, &inferred));
    walk->path->judged_ns += length;
    if (inferred.life ==
        (link->waker == NO_ID ? NO_ID : walk->chains.links.items[link->waker].life))
        walk->path->agreed_ns += length;
    return NULL;
}

static sp_error *pass_migration(struct walk *walk, struct stretch here,
                                const struct migration *migration)
{
    const struct life *life = &walk->wakers.history->lives.items[migration->from];
    bool has_moved = migration->from != walk->chains.links.items[here.link].life;
    /* A sample at the very end of a leg would be outside it. */
    TRY(go_back(walk, &here, (struct leg){.from = migration->left_at + 1}));
    here.link = walk->chains.first_link.items[migration->from] + turn_at(life, migration->left_at);
    here.to = MIN(here.to, (int64_t)migration->time - 1);
    walk->path->has_migrated |= has_moved;
    here.is_guess |= has_moved && here.is_detour;
    if (has_moved && !here.is_detour)
        walk->doubt_from = MIN(walk->doubt_from, here.to);
    return vec_push(&walk->stretches, here);
}

/* Goes through one link, and leaves what comes before it on the stack. */
static sp_error *pass_link(struct walk *walk, struct stretch here)
{
    const struct link *link = &walk->chains.links.items[here.link];
    const struct life *life = &walk->wakers.history->lives.items[link->life];
    const struct past_wait *wait = link->turn ? &life->waits.items[link->turn - 1] : NULL;
    struct stretch detour = {.link = NO_ID};
    const struct migration *migration = migration_into(
        &walk->migrations, link->life, MAX(awake_from(life, link->turn), here.from), here.to);
    if (migration)
        return pass_migration(walk, here, migration);

    TRY(go_back(walk, &here, (struct leg){.from = awake_from(life, link->turn)}));
    if (wait && here.to > MAX(here.from, link->since - 1)) {
        TRY(judge_inference(walk, link, wait, here.to - MAX(wait->start, here.from)));
        TRY(go_back(walk, &here,
                    (struct leg){link->woken_at, .wait = wait,
                                 .is_woken = link->waker == NO_ID || wait->kind != WAIT_OUTSIDE,

                                 .basis = link->has_guessed_waker ? BASIS_GUESSED : BASIS_KNOWN}));
        /* Whoever had the lock, the chain before the wait is the waiter's. */
        bool decides = !wait->is_for_lock || link->earlier == link->waker;
        bool is_guess = decides && (link->has_guessed_waker || link->is_tie);
        here.is_guess |= is_guess && here.is_detour;
        if (is_guess && !here.is_detour)
            walk->doubt_from = MIN(walk->doubt_from, wait->start);
        if (link->waker == NO_ID)
            TRY(go_back(walk, &here, (struct leg){wait->start, .wait = wait}));
        else if (link->earlier != link->waker)
            detour = (struct stretch){link->waker, MAX(link->since, here.from), here.to, true,
                                      here.is_guess || link->has_guessed_waker};
    }
    TRY(vec_push(&walk->stretches,
                 (struct stretch){link->earlier, here.from, MIN(here.to, link->since),
                                  here.is_detour, here.is_guess}));
    return vec_push(&walk->stretches, detour);
}

/* A thread that does the path's kind of work is needed, however it ends. */
static sp_error *assign_roles(struct walk *walk, struct work *work)
{
    const struct history *history = walk->wakers.history;
    SCOPED_MEMORY id_vec on_path = {0}; /* samples, by route */
    SCOPED_MEMORY id_vec team_sizes = {0};
    TRY(vec_extend_to(&on_path, work->routes.keys.count));
    TRY(vec_extend_to(&team_sizes, work->routes.keys.count));
    vec_each (route, &work->main_routes)
        if (*route != NO_ID)
            team_sizes.items[*route]++;
    vec_each (item, &work->items) {
        const struct leg *leg = path_leg_at(walk->path, item->life, item->time);
        if (item->runs && leg && !leg->is_detour)
            on_path.items[work->route_of_stack.items[work_key(work, item).stack]]++;
    }
    for (uint32_t id = 0; id < history->lives.count; id++) {
        uint32_t route = work->main_routes.items[id];
        struct role role = {.need = NEEDED};
        if (is_killed(&walk->wakers, id))
            role.need = KILLED;
        else if (chains_end_in_tie(&walk->chains, &history->lives.items[id], id, walk->wakers.end))
            role.need = MAYBE_TOLD_TO_END;
        role.ends_by_itself =
            role.need == NEEDED || (role.need != KILLED && !polls(&history->lives.items[id]));
        if (route != NO_ID && 2 * on_path.items[route] >= work_sample_count(work, id, route))
            role.need = NEEDED;
        /* A team that ends in a tie has more likely run out of work. */
        bool is_in_team = route != NO_ID && team_sizes.items[route] > 1;
        role.is_bystander = (role.need == KILLED || (role.need != NEEDED && !is_in_team)) &&
                            duty_of(&walk->wakers, id) > 0.5;
        TRY(vec_push(&walk->path->roles, role));
    }
    return NULL;
}

sp_error *path_walk(struct path *path, struct history *history, struct work *work, uint32_t life,
                    enum basis basis, int64_t start, int64_t end)
{
    SCOPED(walk_free) struct walk walk = {.path = path};
    TRY(wakers_start(&walk.wakers, history, work, end));
    TRY(chains_build(&walk.chains, &walk.wakers, work));
    TRY(migrations_find(&walk.migrations, history, work));

    uint32_t last =
        walk.chains.first_link.items[life] + (uint32_t)history->lives.items[life].waits.count;
    walk.doubt_from = basis == BASIS_GUESSED ? end - 1 : NO_DOUBT;
    TRY(vec_push(&walk.stretches, (struct stretch){last, start, .to = end}));
    while (walk.stretches.count) {
        struct stretch stretch = walk.stretches.items[--walk.stretches.count];
        stretch.link = chain_at(&walk.chains, stretch.link, stretch.to);
        if (stretch.link != NO_ID && stretch.from < stretch.to)
            TRY(pass_link(&walk, stretch));
    }
    vec_each (link, &walk.chains.links)
        if (link->waker != NO_ID && link->earlier == link->waker)
            TRY(vec_push(&path->hand_overs,
                         (struct hand_over){link->since, walk.chains.links.items[link->waker].life,
                                            link->life}));
    vec_sort(&path->legs, compare_leading_u64);
    TRY(assign_roles(&walk, work));
    return run_queues_follow(path, history);
}
