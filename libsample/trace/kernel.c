/* Kernel names, taken only from the kernel that was recorded. */
#include "state.h"

static bool is_running_kernel(const struct kernel *kernel)
{
    SCOPED_MEMORY byte_vec notes = {0};
    char running[BUILD_ID_TEXT_SIZE] = "";
    if (succeeded(read_regular("/sys/kernel/notes", 1 << 20, &notes)))
        elf_build_id_in_notes(cursor_over(bytes_of(&notes), HOST_BIG_ENDIAN), 4, running);
    return build_ids_match(running, kernel->build_id);
}

static sp_error *load_names(struct trace *trace)
{
    struct kernel *kernel = &trace->kernel;
    kernel->is_loaded = true;
    TRY(module_new(MODULE_KERNEL, "[kernel]", kernel->build_id, trace->options.paths,
                   &kernel->module));
    struct module *module = kernel->module;
    enum absence absence;
    if (!trace->options.live && kernel->build_id[0])
        module_attach(module, find_binary(module->paths,
                                          &(struct binary_identity){.path = "vmlinux",
                                                                    .build_id = kernel->build_id},
                                          &absence));
    if (!module->elf && (trace->options.live || is_running_kernel(kernel))) {
        TRY(symbols_add_kernel(&module->symbols));
        symbols_sort(&module->symbols);
    }
    if (trace->options.live)
        return NULL;
    /* The kernel loads at another address on each boot. */
    struct symbol unused;
    TRY(module_symbol(module, 0, &unused));
    uint64_t anchor = symbols_address_of(&module->symbols, kernel->anchor);
    kernel->shift = anchor - kernel->anchor_address;
    if (!anchor || !kernel->anchor_address)
        module_release(&kernel->module);
    return NULL;
}

sp_error *kernel_symbolize(struct trace *trace, const struct image *image, uint64_t address,
                           source_frame_vec *frames)
{
    struct kernel *kernel = &trace->kernel;
    frames->count = 0;
    if (!kernel->is_loaded)
        TRY(load_names(trace));
    /* Loadable modules move by amounts of their own. */
    bool is_core = starts_with(image->module->path, "[kernel");
    if (!kernel->module || (!is_core && (kernel->shift || kernel->module->elf)))
        return NULL;
    return module_symbolize(kernel->module, address + kernel->shift, frames);
}
