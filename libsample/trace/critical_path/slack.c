#include "slack.h"

/* Slack of less than one part in so many is a tie: a wrong choice then forgoes at most that gain.
 */
enum { TIE_PARTS = 25 };

struct linking {
    struct chains *chains;
    const struct life *lives;
    const struct work *work;
    struct wakers *wakers;
    id_vec next_link;      /* by life: the first that has no chain yet */
    VEC(bool) is_pending;  /* by life: it has a link in `pending` */
    id_vec pending;        /* each needs the chain of the next */
    struct int_map places; /* a position in `slacks`, by life and stack */
    VEC(int64_t) slacks;
};

static void linking_free(struct linking *linking)
{
    vec_free(&linking->next_link);
    vec_free(&linking->is_pending);
    vec_free(&linking->pending);
    int_map_free(&linking->places);
    vec_free(&linking->slacks);
}

void chains_release(struct chains *chains)
{
    vec_free(&chains->links);
    vec_free(&chains->first_link);
    vec_free(&chains->is_told);
}

uint32_t chain_at(const struct chains *chains, uint32_t id, int64_t time)
{
    const struct link *links = chains->links.items;
    while (id != NO_ID && links[id].since > time)
        id = links[id].depth && links[links[id].shortcut].since > time ? links[id].shortcut
                                                                       : links[id].earlier;
    return id;
}

/* The shortcuts are those of a skew-binary random-access list, so a search takes logarithmic time.
 */
static void join_chain(struct link *links, uint32_t id, uint32_t earlier, int64_t since)
{
    struct link *link = &links[id];
    link->earlier = earlier;
    link->since = since;
    link->shortcut = id;
    if (earlier == NO_ID)
        return;
    const struct link *near = &links[earlier], *far = &links[near->shortcut];
    link->depth = near->depth + 1;
    link->slept = near->slept;
    link->shortcut = near->depth - far->depth == far->depth - links[far->shortcut].depth
                         ? far->shortcut
                         : earlier;
}

/* A thread that polls between sleeps takes one sleep to notice a flag. 0 if it does not poll. */
static int64_t polling_interval(const struct life *life, uint32_t turn, int64_t since)
{
    const struct past_wait *last = NULL;
    while (turn-- > 0 && (last || life->waits.items[turn].end > since)) {
        const struct past_wait *wait = &life->waits.items[turn];
        if (wait->kind == WAIT_OUTSIDE && last)
            return wait->key.stack == last->key.stack ? last->end - last->start : 0;
        last = wait->kind == WAIT_OUTSIDE ? wait : last;
    }
    return 0;
}

bool polls(const struct life *life)
{
    return polling_interval(life, (uint32_t)life->waits.count, 0) > 0;
}

bool chains_end_in_tie(const struct chains *chains, const struct life *life, uint32_t id,
                       int64_t end)
{
    return chains->is_told.items[id] ||
           end - life->died <= (end - life->born) / TIE_PARTS +
                                   polling_interval(life, (uint32_t)life->waits.count, 0);
}

static sp_error *find_slack(struct linking *linking, const struct link *link,
                            const struct past_wait *wait, int64_t **slack)
{
    uint64_t place = id_pair(link->life, wait->key.stack);
    if (int_map_get(&linking->places, place) == NO_ID) {
        TRY(int_map_put(&linking->places, place, linking->slacks.count));
        TRY(vec_push(&linking->slacks, 0));
    }
    *slack = &linking->slacks.items[int_map_get(&linking->places, place)];
    return NULL;
}

static sp_error *choose_chain(struct linking *linking, uint32_t id)
{
    struct chains *chains = linking->chains;
    struct link *links = chains->links.items, *link = &links[id];
    if (!link->turn) {
        join_chain(links, id, link->waker, linking->lives[link->life].born);
        return NULL;
    }
    const struct past_wait *wait = &linking->lives[link->life].waits.items[link->turn - 1];
    join_chain(links, id, id - 1, wait->start);

    int64_t *slack,
        idle = MAX(MIN(link->woken_at, linking->wakers->end) - wait->start, (int64_t)wait->blur_ns);
    TRY(find_slack(linking, link, wait, &slack));
    *slack += idle;
    if (link->waker == NO_ID) {
        link->slept += idle;
        return NULL;
    }
    const struct link *waker = &links[link->waker];
    const struct life *waking = &linking->lives[waker->life];
    int64_t reach =
        MAX(TIE_PARTS * (*slack - polling_interval(waking, waker->turn, wait->start)), 2 * idle);
    uint32_t ours = chain_at(chains, id - 1, link->woken_at - reach),
             theirs = chain_at(chains, link->waker, link->woken_at - reach);
    /* Threads of one kind may still be at different tasks, and one of those be to sleep. */
    bool is_as_busy = waker->slept - link->slept <= reach, follows;
    if (wait->is_for_lock)
        follows = is_as_busy && work_is_shared(linking->work, link->life, waker->life);
    else
        follows =
            ours == theirs || (ours != NO_ID && theirs != NO_ID && is_as_busy &&
                               work_is_shared(linking->work, links[ours].life, links[theirs].life));
    link->is_tie = !follows && !wait->is_for_lock;
    bool ends = waker->turn == waking->waits.count && waking->died <= wait->end + USUAL_DELAY_NS;
    chains->is_told.items[waker->life] |= link->is_tie && ends;
    if (follows)
        join_chain(links, id, link->waker, link->woken_at);
    *slack = follows || ends ? 0 : *slack;
    return NULL;
}

static struct link link_to(const struct linking *linking, uint32_t life, uint32_t turn,
                           struct waker waker)
{
    const struct past_wait *wait = turn ? &linking->lives[life].waits.items[turn - 1] : NULL;
    struct link link = {life, turn, NO_ID, .woken_at = linking->lives[life].born,
                        .has_guessed_waker = waker.is_guess};
    if (waker.life != NO_ID)
        link.waker = linking->chains->first_link.items[waker.life] + waker.turn;
    if (wait)
        link.woken_at = waker.life != NO_ID ? waker.at : wait->woken_by_then ?: wait->end;
    return link;
}

/* With blurred times, threads that a third has woken can seem to have woken each other. */
static sp_error *break_circle(struct linking *linking, struct link *link)
{
    struct waker waker = {.life = NO_ID};
    const struct past_wait *wait =
        link->turn ? &linking->lives[link->life].waits.items[link->turn - 1] : NULL;
    if (wait)
        TRY(waker_infer(linking->wakers, link->life, wait, wait->end, linking->is_pending.items,
                        &waker));
    waker.is_guess = true;
    *link = link_to(linking, link->life, link->turn, waker);
    return NULL;
}

/* A link needs its waker's chain first. */
static sp_error *link_up_to(struct linking *linking, uint32_t last)
{
    struct link *links = linking->chains->links.items;
    TRY(vec_push(&linking->pending, last));
    while (linking->pending.count) {
        uint32_t goal = *vec_last(&linking->pending), life = links[goal].life,
                 id = linking->next_link.items[life];
        linking->is_pending.items[life] = id <= goal;
        if (id > goal) {
            linking->pending.count--;
            continue;
        }
        uint32_t waker = links[id].waker, other = waker == NO_ID ? NO_ID : links[waker].life;
        if (other != NO_ID && waker >= linking->next_link.items[other]) {
            TRY(linking->is_pending.items[other] ? break_circle(linking, &links[id])
                                                 : vec_push(&linking->pending, waker));
            continue;
        }
        TRY(choose_chain(linking, id));
        linking->next_link.items[life]++;
    }
    return NULL;
}

static sp_error *add_links(struct linking *linking, uint32_t id)
{
    const struct life *life = &linking->lives[id];
    TRY(vec_push(&linking->chains->links,
                 link_to(linking, id, 0, waker_of_birth(linking->wakers, id))));
    for (uint32_t i = 0; i < life->waits.count; i++) {
        struct waker waker = {.life = NO_ID};
        if (life->waits.items[i].end != STILL_OPEN)
            TRY(waker_find(linking->wakers, id, i, true, &waker));
        TRY(vec_push(&linking->chains->links, link_to(linking, id, i + 1, waker)));
    }
    return NULL;
}

sp_error *chains_build(struct chains *chains, struct wakers *wakers, const struct work *work)
{
    const struct history *history = wakers->history;
    SCOPED(linking_free)
    struct linking linking = {chains, history->lives.items, work, .wakers = wakers};
    size_t count = 0;
    vec_each (life, &history->lives) {
        TRY(vec_push(&chains->first_link, (uint32_t)count));
        count += life->waits.count + 1;
    }
    TRY(vec_reserve(&chains->links, count));
    TRY(vec_extend_to(&chains->is_told, history->lives.count));
    TRY(vec_extend_to(&linking.is_pending, history->lives.count));
    TRY(vec_append(&linking.next_link, chains->first_link.items, chains->first_link.count));
    for (uint32_t id = 0; id < history->lives.count; id++)
        TRY(add_links(&linking, id));
    for (uint32_t id = 0; id < history->lives.count; id++)
        TRY(link_up_to(&linking, chains->first_link.items[id] +
                                     (uint32_t)history->lives.items[id].waits.count));
    return NULL;
}
