#include "kernel.h"

#include "libsample/trace/events/event.h"

#include "libsample/binary/kernel_table.h"

enum { MAX_KALLSYMS_SIZE = 256 << 20, MAX_SMALL_FILE_SIZE = 1 << 20 };

static bool is_running_kernel(const struct kernel *kernel, const struct host *host)
{
    SCOPED_MEMORY byte_vec notes = {0};
    char running[BUILD_ID_TEXT_SIZE] = "";
    if (host_read_file(host, "/sys/kernel/notes", MAX_SMALL_FILE_SIZE, &notes))
        elf_build_id_in_notes(cursor_over(bytes_of(&notes), HOST_BIG_ENDIAN), 4, running);
    return build_ids_match(running, kernel->build_id);
}

static sp_error *list_all(struct kernel *kernel, const struct host *host)
{
    SCOPED_MEMORY byte_vec listing = {0};
    kernel->has_listed_all = true;
    if (host_read_file(host, "/proc/kallsyms", MAX_KALLSYMS_SIZE, &listing))
        TRY(symbols_add_kernel(&kernel->module->symbols, (char *)listing.items));
    symbols_sort(&kernel->module->symbols);
    return NULL;
}

/* Makes sure of the symbol for an address of the running kernel. */
static sp_error *fetch_symbol(struct kernel *kernel, const struct host *host, uint64_t address)
{
    struct symbols *symbols = &kernel->module->symbols;
    if (kernel->has_listed_all || symbols_find(symbols, address).name)
        return NULL;
    struct symbol cached = kernel_table_find(bytes_of(&kernel->table), address);
    if (!cached.name) {
        TRY(list_all(kernel, host));
        return kernel->table.count ? NULL : kernel_table_store(bytes_of(&kernel->boot_id), symbols);
    }
    TRY(symbols_add_function(symbols, cached.start, cached.end, cached.name));
    symbols_sort(symbols);
    return NULL;
}

static sp_error *load_names(struct kernel *kernel, const struct origin *origin)
{
    kernel->is_loaded = true;
    TRY(module_new(MODULE_KERNEL, "[kernel]", kernel->build_id, origin->paths, &kernel->module));
    struct module *module = kernel->module;
    enum absence absence;
    if (!origin->live && kernel->build_id[0])
        module_attach(module, find_binary(module->paths,
                                          &(struct binary_identity){.path = "vmlinux",
                                                                    .build_id = kernel->build_id},
                                          &absence));
    if (origin->live) {
        if (host_read_file(&origin->host, "/proc/sys/kernel/random/boot_id", MAX_SMALL_FILE_SIZE,
                           &kernel->boot_id))
            kernel_table_load(bytes_of(&kernel->boot_id), &kernel->table);
        return NULL;
    }
    if (!module->elf && is_running_kernel(kernel, &origin->host))
        TRY(list_all(kernel, &origin->host));
    /* The kernel loads at another address on each boot. */
    struct symbol unused;
    TRY(module_symbol(module, 0, &unused));
    uint64_t anchor = symbols_address_of(&module->symbols, kernel->anchor);
    kernel->shift = anchor - kernel->anchor_address;
    if (!anchor || !kernel->anchor_address)
        module_release(&kernel->module);
    return NULL;
}

sp_error *kernel_symbolize(struct kernel *kernel, const struct origin *origin, const char *image,
                           uint64_t address, source_frame_vec *frames)
{
    frames->count = 0;
    if (!kernel->is_loaded)
        TRY(load_names(kernel, origin));
    if (origin->live)
        TRY(fetch_symbol(kernel, &origin->host, address));
    /* Loadable modules move by amounts of their own. */
    bool is_core = starts_with(image, "[kernel") && !equal(image, KERNEL_UNMAPPED);
    if (!kernel->module || (!is_core && (kernel->shift || kernel->module->elf)))
        return NULL;
    return module_symbolize(kernel->module, address + kernel->shift, frames);
}

void kernel_free(struct kernel *kernel)
{
    module_release(&kernel->module);
    vec_free(&kernel->table);
    vec_free(&kernel->boot_id);
}
