#include "reader.h"

sp_error *perf_start_trace(struct perf_reader *reader)
{
    if (reader->trace)
        return NULL;
    const struct conversion *conversion = reader->conversion;
    TRY(trace_new(&(struct origin){.host = system_host(),
                                   .paths = &conversion->options->paths,
                                   .arch = reader->arch,
                                   .recorded_at = conversion->modified},
                  &reader->trace));
    /* Kernel addresses outside every mapping still belong to the kernel. */
    return trace_apply(reader->trace, &(struct event){.kind = EVENT_MAP,
                                                      .pid = KERNEL_PID,
                                                      .text = event_text(KERNEL_UNMAPPED),
                                                      .map.size = UINT64_MAX});
}

struct perf_event *perf_event_with_id(const struct perf_reader *reader, uint64_t id)
{
    uint32_t known = int_map_get(&reader->event_of_id, id);
    return known == SP_NONE ? NULL : &reader->events.items[known];
}

void perf_reader_free(struct perf_reader *reader)
{
    trace_release(&reader->trace);
    sp_profile_free(reader->profile);
    event_queue_free(&reader->queue);
    event_metrics_free(&reader->metrics);
    chains_free(&reader->chains);
    late_free(&reader->late);
    arena_free(&reader->arena);
    int_map_free(&reader->event_of_id);
    interner_free(&reader->counter_keys);
    vec_free(&reader->events);
    vec_free(&reader->counter_values);
    text_free(&reader->command);
    text_free(&reader->read_problem);
}
