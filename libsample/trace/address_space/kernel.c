#include "kernel.h"

#include "libsample/binary/symbols/kernel_table.h"
#include "libsample/trace/events/event.h"

enum { MAX_KALLSYMS_SIZE = 256 << 20 }; /* only bounds memory; real listings are far smaller */

static bool is_running_kernel(const struct kernel *kernel, const struct host *host)
{
    SCOPED_MEMORY byte_vec notes = {0};
    char running[BUILD_ID_TEXT_SIZE] = "";
    if (host_read_file(host, "/sys/kernel/notes", MAX_PROC_FILE_SIZE, &notes))
        elf_build_id_in_notes(cursor_over(bytes_of(&notes), HOST_BIG_ENDIAN), 4, running);
    return build_ids_match(running, kernel->build_id);
}

static sp_error *read_kallsyms(struct kernel *kernel, const struct host *host)
{
    SCOPED_MEMORY byte_vec listing = {0};
    kernel->has_read_kallsyms = true;
    if (host_read_file(host, "/proc/kallsyms", MAX_KALLSYMS_SIZE, &listing))
        TRY(symbols_add_kernel(&kernel->module->symbols, (char *)listing.items));
    symbols_sort(&kernel->module->symbols);
    return NULL;
}

/* Loads the symbol for an address of the running kernel, from the cache or from kallsyms. */
static sp_error *fetch_symbol(struct kernel *kernel, const struct host *host, uint64_t address)
{
    struct symbols *symbols = &kernel->module->symbols;
    if (kernel->has_read_kallsyms || symbols_find(symbols, address).name)
        return NULL;
    struct symbol cached = kernel_table_find(bytes_of(&kernel->table), address);
    if (!cached.name) {
        TRY(read_kallsyms(kernel, host));
        return kernel->table.count ? NULL : kernel_table_store(bytes_of(&kernel->boot_id), symbols);
    }
    TRY(symbols_add_function(symbols, cached.start, cached.end, cached.name));
    symbols_sort(symbols);
    return NULL;
}

static sp_error *load_symbols(struct kernel *kernel, const struct origin *origin)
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
        if (host_read_file(&origin->host, "/proc/sys/kernel/random/boot_id", MAX_PROC_FILE_SIZE,
                           &kernel->boot_id))
            kernel_table_load(bytes_of(&kernel->boot_id), &kernel->table);
        return NULL;
    }
    if (!module->elf && is_running_kernel(kernel, &origin->host))
        TRY(read_kallsyms(kernel, &origin->host));
    /* KASLR loads the kernel at a different address on each boot. */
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
        TRY(load_symbols(kernel, origin));
    if (origin->live)
        TRY(fetch_symbol(kernel, &origin->host, address));
    /* Loadable modules are relocated independently of the core kernel. */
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
