#include "perf_breakpoints.h"

#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { OPEN_ATTEMPTS = 8 }; /* as for the perf engine's own events */
enum { UNUSED_ADDRESS = 4096 };

struct perf_event_attr breakpoint_attributes(uint64_t address)
{
    const struct arch *arch = arch_host();
    struct perf_event_attr attributes = dummy_event();
    attributes.type = PERF_TYPE_BREAKPOINT;
    attributes.config = 0;
    attributes.bp_type = HW_BREAKPOINT_X;
    attributes.bp_addr = address ?: UNUSED_ADDRESS;
    attributes.bp_len = sizeof(long);
    attributes.disabled = !address;
    attributes.sample_period = 1;
    attributes.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = UINT64_C(1) << arch->perf_of_dwarf[arch->sp];
    attributes.sample_stack_user = WORD_SIZE;
    attributes.inherit = attributes.inherit_thread = attributes.remove_on_exec = true;
    return attributes;
}

void breakpoint_from_sample(struct event *event)
{
    struct cursor stack = cursor_over(event->stack, HOST_BIG_ENDIAN);
    struct breakpoint_event hit = {event->capture.ip,
                                   event->capture.registers.values[arch_host()->sp],
                                   .top = cursor_u64(&stack)};
    event->kind = EVENT_BREAKPOINT;
    event->breakpoint = hit;
}

static struct perf_event_attr attributes_of(uint64_t read_format, uint64_t address)
{
    struct perf_event_attr attributes = breakpoint_attributes(address);
    attributes.read_format = read_format;
    return attributes;
}

static int64_t close_slot(struct breakpoint_slot *slot)
{
    int64_t lost = 0;
    vec_each (event, &slot->events) {
        int64_t count_and_lost[2] = {0};
        lost += read(*event, count_and_lost, sizeof count_and_lost) > 0 ? count_and_lost[1] : 0;
        close(*event);
    }
    vec_free(&slot->events);
    slot->address = 0;
    return lost;
}

int64_t perf_breakpoints_close(struct perf_breakpoints *breakpoints)
{
    int64_t lost = 0;
    for (size_t i = 0; i < BREAKPOINT_SLOTS; i++)
        lost += close_slot(&breakpoints->slots[i]);
    breakpoints->choice.slot_count = 0;
    return lost;
}

/* The events start turned off. *failure is an errno, or 0. */
static sp_error *open_slot(struct breakpoint_slot *slot, const struct stream *stream,
                           const id_vec *threads, int *failure)
{
    struct perf_event_attr attributes = attributes_of(stream->attributes.read_format, 0);
    *failure = 0;
    vec_each (tid, threads)
        vec_each (ring, &stream->rings) {
            TRY(vec_reserve(&slot->events, slot->events.count + 1));
            int event =
                ring->ring.fd < 0 ? -1 : event_open(&attributes, *tid, ring->ring.cpu, false);
            if (event < 0 && (ring->ring.fd < 0 || errno == ESRCH))
                continue;
            if (event >= 0)
                slot->events.items[slot->events.count++] = event;
            if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd) != 0) {
                *failure = errno;
                close_slot(slot);
                return NULL;
            }
        }
    return NULL;
}

static sp_error *open_slots(struct perf_breakpoints *breakpoints, const struct stream *stream,
                            const id_vec *threads, size_t limit)
{
    int failure = 0;
    size_t count = 0;
    for (; count < limit && !failure; count += !failure)
        TRY(open_slot(&breakpoints->slots[count], stream, threads, &failure));
    if (count > breakpoints->entry_count) {
        breakpoints->choice.slot_count = count - breakpoints->entry_count;
        return NULL;
    }
    perf_breakpoints_close(breakpoints);
    errno = failure;
    return failure == ENOSPC ? error_argument("a debugger or a tracer has reserved its breakpoints")
           : failure == EMFILE
               ? error_argument("there are too few file descriptors (raise ulimit -n)")
               : error_system("perf_event_open failed");
}

/* The change reaches the copies that threads have inherited. */
static void move_slot(struct breakpoint_slot *slot, uint64_t read_format, uint64_t address)
{
    struct perf_event_attr attributes = attributes_of(read_format, address);
    if (slot->address != address)
        vec_each (event, &slot->events)
            ioctl(*event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes);
    slot->address = address;
}

static bool has_new_thread(const id_vec *before, const id_vec *after)
{
    vec_each (tid, after)
        if (!ids_contain(before, *tid))
            return true;
    return false;
}

/* A thread that starts meanwhile may inherit only some of the events, so they are opened again. */
sp_error *perf_breakpoints_open(struct perf_breakpoints *breakpoints, struct stream *stream,
                                uint32_t pid, size_t spare)
{
    const address_vec *entries = &breakpoints->choice.exits->entries;
    SCOPED_MEMORY id_vec threads = {0};
    SCOPED_MEMORY id_vec after = {0};
    breakpoints->entry_count = entries->count;
    breakpoints->read_format = stream->attributes.read_format;
    for (int attempt = 1;; attempt++) {
        TRY(list_tasks(pid, &threads));
        TRY(open_slots(breakpoints, stream, &threads, BREAKPOINT_SLOTS - spare));
        TRY(list_tasks(pid, &after));
        if (!has_new_thread(&threads, &after))
            break;
        if (attempt == OPEN_ATTEMPTS) {
            TRY(recorder_note(stream->recorder, "calls-missed",
                              "some threads started too fast to count their calls"));
            break;
        }
        perf_breakpoints_close(breakpoints);
    }
    breakpoints->choice.is_outdated = true;
    perf_breakpoints_review(breakpoints);
    for (size_t i = 0; i < entries->count; i++)
        move_slot(&breakpoints->slots[i], breakpoints->read_format,
                  entries->items[i] + breakpoints->choice.bias);
    return NULL;
}

void perf_breakpoints_review(struct perf_breakpoints *breakpoints)
{
    struct exit_choice *choice = &breakpoints->choice;
    if (!choice->is_outdated || !choice->slot_count)
        return;
    exit_choice_review(choice);
    for (size_t i = 0; i < choice->slot_count; i++)
        move_slot(&breakpoints->slots[breakpoints->entry_count + i], breakpoints->read_format,
                  choice->slots[i]);
}
