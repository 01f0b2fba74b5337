#include "late.h"

struct subject {
    uint32_t kind, id;
    uint64_t address;
};

static struct subject process_of_event(const struct event *event)
{
    return (struct subject){EVENT_FORK, event->pid, 0};
}

static struct subject subject_of(const struct event *event)
{
    return event->kind == EVENT_MAP ? (struct subject){EVENT_MAP, event->pid, event->map.start}
                                    : (struct subject){EVENT_NAME, event->tid, 0};
}

static sp_error *note(struct late_records *late, struct subject subject, uint64_t time)
{
    uint32_t id;
    TRY(intern(&late->subjects, &subject, sizeof subject, &id));
    TRY(vec_extend_to(&late->changed_at, id + 1));
    late->changed_at.items[id] = MAX(late->changed_at.items[id], time);
    return NULL;
}

sp_error *late_note_change(struct late_records *late, const struct event *event)
{
    if (event->kind != EVENT_MAP && event->kind != EVENT_NAME && event->kind != EVENT_FORK)
        return NULL;
    if ((event->kind == EVENT_NAME && event->name.drops_mappings) ||
        (event->kind == EVENT_FORK && event->pid != event->fork.parent_pid))
        TRY(note(late, process_of_event(event), event->time));
    return note(late, subject_of(event), event->time);
}

static uint64_t time_after(const struct late_records *late, struct subject subject)
{
    uint32_t id = interner_find(&late->subjects, &subject, sizeof subject);
    return id == NO_ID ? 0 : late->changed_at.items[id] + 1;
}

sp_error *late_backdate(struct late_records *late, struct event *event)
{
    event->time =
        MAX(time_after(late, subject_of(event)), time_after(late, process_of_event(event)));
    return event_queue_push(&late->found, event);
}

void late_free(struct late_records *late)
{
    interner_free(&late->subjects);
    vec_free(&late->changed_at);
    event_queue_free(&late->found);
}
