#include "perf_record.h"

#include "libsample/base/text.h"

#include <linux/perf_event.h>

/* Missing from older kernel headers. */
enum { BRANCH_HW_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19, MISC_BUILD_ID = 1 << 14 };
enum { SAMPLE_WEIGHT_STRUCT = 1 << 24 };
enum { WORD = 8, BUILD_ID_SIZE = 20 };

static size_t words_in(uint64_t fields)
{
    return (size_t)__builtin_popcountll(fields);
}

static uint64_t optional_word(struct cursor *in, uint64_t present)
{
    return present ? cursor_u64(in) : 0;
}

uint64_t perf_record_id(const struct perf_layout *layout, struct perf_record record)
{
    uint64_t type = layout->sample_type;
    struct cursor in = record.body;
    if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return 0;
    if (record.type == PERF_RECORD_SAMPLE) {
        if (!(type & PERF_SAMPLE_IDENTIFIER))
            cursor_take(&in, WORD * words_in(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                     PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)));
    } else {
        size_t after = type & PERF_SAMPLE_IDENTIFIER
                           ? 0
                           : words_in(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
        cursor_take(&in, layout->sample_id_all ? in.left - WORD * (after + 1) : UINT64_MAX);
    }
    return cursor_u64(&in);
}

static struct perf_counters read_counters(struct cursor *in, uint64_t format)
{
    size_t times =
        WORD * words_in(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    struct perf_counters counters = {
        .count = 1,
        .entry_size = WORD * (1 + words_in(format & (PERF_FORMAT_ID | FORMAT_LOST))),
        .id_offset = WORD};
    if (format & PERF_FORMAT_GROUP) {
        counters.count = cursor_u64(in);
        cursor_take(in, times);
    } else {
        counters.entry_size += times;
        counters.id_offset += times;
    }
    counters.entries =
        cursor_over(cursor_take_array(in, counters.count, counters.entry_size), in->big_endian);
    if (!(format & PERF_FORMAT_ID) || in->failed)
        counters.count = 0;
    return counters;
}

static struct cursor read_branches(struct cursor *in, uint64_t branch_type)
{
    uint64_t count = cursor_u64(in);
    optional_word(in, branch_type & BRANCH_HW_INDEX);
    struct bytes entries = cursor_take_array(in, count, PERF_BRANCH_SIZE);
    cursor_take_array(in, count, branch_type & BRANCH_COUNTERS ? WORD : 0);
    return cursor_over(entries, in->big_endian);
}

static void read_user_state(const struct perf_layout *layout, struct cursor *in,
                            struct event *event)
{
    struct stack_capture *capture = &event->capture;
    uint64_t abi = optional_word(in, layout->sample_type & PERF_SAMPLE_REGS_USER);
    struct cursor values = cursor_split(in, abi ? WORD * words_in(layout->user_registers) : 0);
    if (!(layout->sample_type & PERF_SAMPLE_STACK_USER))
        return;
    capture->wants_unwind = abi || !capture->in_kernel; /* a kernel thread has no user stack */
    capture->registers.is_compat = abi == PERF_SAMPLE_REGS_ABI_32;
    capture->has_registers = abi && layout->arch && in->big_endian == HOST_BIG_ENDIAN &&
                             (!capture->registers.is_compat || layout->arch->compat);
    if (capture->has_registers)
        registers_from_perf(layout->arch, layout->user_registers, values, &capture->registers);
    event->stack = cursor_take(in, cursor_u64(in));
    uint64_t copied = optional_word(in, event->stack.size);
    capture->copy_stopped_early = copied < event->stack.size;
    event->stack.size = (size_t)MIN(copied, event->stack.size);
}

static bool decode_sample(const struct perf_layout *layout, struct perf_record record,
                          struct event *event, struct perf_extras *extras)
{
    uint64_t type = layout->sample_type;
    struct cursor *in = &record.body;
    unsigned mode = extras->mode;
    struct sample_event *sample = &event->sample;
    event->kind = EVENT_SAMPLE;
    event->wait = (struct wait_event){0};
    *sample = (struct sample_event){.count = 1};
    event->capture = (struct stack_capture){.big_endian = in->big_endian,
                                            .chain_limit = layout->max_stack,
                                            .in_kernel = mode != PERF_RECORD_MISC_USER &&
                                                         mode != PERF_RECORD_MISC_GUEST_USER &&
                                                         mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN};
    optional_word(in, type & PERF_SAMPLE_IDENTIFIER);
    event->capture.ip = optional_word(in, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID) {
        event->pid = cursor_u32(in);
        event->tid = cursor_u32(in);
    }
    event->time = optional_word(in, type & PERF_SAMPLE_TIME);
    cursor_take(in, WORD * words_in(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID)));
    sample->counter = optional_word(in, type & PERF_SAMPLE_STREAM_ID);
    optional_word(in, type & PERF_SAMPLE_CPU);
    sample->weight = (int64_t)(type & PERF_SAMPLE_PERIOD ? cursor_u64(in) : layout->period);
    if (type & PERF_SAMPLE_READ)
        extras->counters = read_counters(in, layout->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        event->chain = cursor_take_array(in, cursor_u64(in), WORD);
    if (type & PERF_SAMPLE_RAW)
        extras->raw = cursor_split(in, cursor_u32(in));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        extras->branches = read_branches(in, layout->branch_sample_type);
    read_user_state(layout, in, event);
    extras->latency = optional_word(in, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
    return !in->failed && sample->weight >= 0;
}

/* With sample_id_all, records other than samples end in a sample_id struct. */
static void read_trailer(const struct perf_layout *layout, struct cursor *in, struct event *event)
{
    uint64_t type = layout->sample_id_all ? layout->sample_type : 0;
    size_t size =
        WORD * words_in(type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
    struct cursor trailer = *in;
    cursor_take(&trailer, in->left - size);
    if (type & PERF_SAMPLE_TID) {
        event->pid = cursor_u32(&trailer);
        event->tid = cursor_u32(&trailer);
    }
    event->time = optional_word(&trailer, type & PERF_SAMPLE_TIME);
}

static void decode_map(struct perf_record *record, struct event *event)
{
    struct cursor *in = &record->body;
    struct map_event *map = &event->map;
    *map = (struct map_event){.start = cursor_u64(in)};
    map->size = cursor_u64(in);
    map->offset = cursor_u64(in);
    bool executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record->type == PERF_RECORD_MMAP2) {
        struct cursor identity = cursor_split(in, 24);
        if (record->misc & MISC_BUILD_ID) {
            size_t size = cursor_u8(&identity);
            cursor_take(&identity, 3);
            struct bytes id = cursor_take(&identity, MIN(size, (size_t)BUILD_ID_SIZE));
            format_hex(map->build_id, id.data, id.size);
        } else {
            cursor_u64(&identity);
            map->inode = cursor_u64(&identity);
        }
        cursor_u64(in);
    }
    event->text = event_text(cursor_string(in));
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL)
        event->pid = KERNEL_PID;
    event->kind = executable && mode < PERF_RECORD_MISC_GUEST_KERNEL ? EVENT_MAP : EVENT_NONE;
}

/* PERF_RECORD_KSYMBOL: code that the kernel loaded or unloaded at run time. */
static void decode_kernel_symbol(struct cursor *in, struct event *event)
{
    event->kind = EVENT_MAP;
    event->pid = KERNEL_PID;
    event->map = (struct map_event){.start = cursor_u64(in)};
    event->map.size = cursor_u32(in);
    cursor_u16(in);
    event->map.is_function = !(cursor_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
    event->text = event_text(event->map.is_function ? cursor_string(in) : KERNEL_UNMAPPED);
}

bool perf_record_decode(const struct perf_layout *layout, struct perf_record record,
                        struct event *event, struct perf_extras *extras)
{
    struct perf_extras unwanted;
    extras = extras ? extras : &unwanted;
    *extras = (struct perf_extras){.mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK};
    memset(event, 0, offsetof(struct event, capture));
    if (record.type == PERF_RECORD_SAMPLE)
        return decode_sample(layout, record, event, extras);
    struct cursor *in = &record.body;
    read_trailer(layout, in, event);
    switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
        event->pid = cursor_u32(in);
        event->tid = cursor_u32(in);
        if (record.type != PERF_RECORD_COMM) {
            decode_map(&record, event);
            break;
        }
        event->kind = EVENT_NAME;
        event->text = event_text(cursor_string(in));
        event->name.is_exec = event->name.drops_mappings = record.misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->kind = record.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        event->pid = cursor_u32(in);
        event->fork.parent_pid = cursor_u32(in);
        event->tid = cursor_u32(in);
        event->fork.parent_tid = cursor_u32(in);
        /* perf synthesizes a fork for each process already running; its mappings follow. */
        if (record.misc & PERF_RECORD_MISC_FORK_EXEC)
            event->fork.parent_pid = event->pid;
        break;
    case PERF_RECORD_SWITCH:
        event->kind = EVENT_SWITCH;
        event->context_switch.cpu = 0;
        event->context_switch.leaves = record.misc & PERF_RECORD_MISC_SWITCH_OUT;
        event->context_switch.preempted = record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        event->kind = EVENT_LOST;
        optional_word(in, record.type == PERF_RECORD_LOST);
        event->lost.count = cursor_u64(in);
        event->lost.is_final_total = record.type == PERF_RECORD_LOST_SAMPLES && !event->time;
        break;
    case PERF_RECORD_THROTTLE:
        event->kind = EVENT_THROTTLE;
        break;
    case PERF_RECORD_KSYMBOL:
        decode_kernel_symbol(in, event);
        break;
    case RECORD_DEFERRED_CHAIN:
        extras->cookie = cursor_u64(in);
        event->chain = cursor_take_array(in, cursor_u64(in), WORD);
        event->capture.big_endian = in->big_endian;
        break;
    default:
        break;
    }
    return !in->failed;
}
