#include "own_frames.h"

enum role { ROLE_UNKNOWN, ROLE_OTHER, ROLE_OURS, ROLE_VDSO, ROLE_KERNEL, ROLE_CXX_LIBRARY };

static enum role role_of_module(const struct heap_library *library, const struct module *module)
{
    const char *name = base_name(module->path);
    if (module->kind == MODULE_KERNEL)
        return ROLE_KERNEL;
    if (starts_with(name, "libstdc++.") || starts_with(name, "libc++"))
        return ROLE_CXX_LIBRARY;
    return equal(name, library->name) ? ROLE_OURS : equal(name, "[vdso]") ? ROLE_VDSO : ROLE_OTHER;
}

static enum role role_of(struct heap_library *library, const struct site *site)
{
    if (!site)
        return ROLE_OTHER;
    uint8_t *role = &library->roles.items[site->image->id];
    if (*role == ROLE_UNKNOWN)
        *role = (uint8_t)role_of_module(library, site->image->module);
    return *role;
}

/* If a plugin loaded the C++ library, its operator new is not interposed and calls our malloc. */
static bool is_operator_new(const struct site *site)
{
    struct module *module = site->image->module;
    struct symbol symbol = {0};
    uint64_t address;
    return module->elf && elf_address_of_offset(module->elf, site->offset, &address) &&
           succeeded(module_symbol(module, address, &symbol)) && symbol.name &&
           (starts_with(symbol.name, "_Znw") || starts_with(symbol.name, "_Zna"));
}

sp_error *own_frames_hide(struct heap_library *library, const struct sites *sites,
                          bool is_allocation, id_vec *frames)
{
    TRY(vec_extend_to(&library->roles, sites->images->list.count));
    size_t kept = 0, in_kernel = 0;
    /* True while all frames so far are ones that the library itself calls: kernel or vdso. */
    bool may_be_own_work = !is_allocation;
    vec_each (frame, frames) {
        const struct site *site = sites->list.items[*frame];
        enum role role = role_of(library, site);
        if (role == ROLE_OURS && may_be_own_work) {
            kept = in_kernel;
            frames->items[kept++] = SITE_HEAP_PROFILER;
        }
        may_be_own_work &= role == ROLE_KERNEL || role == ROLE_VDSO;
        in_kernel += role == ROLE_KERNEL;
        if (role != ROLE_OURS &&
            !(is_allocation && !kept && role == ROLE_CXX_LIBRARY && is_operator_new(site)))
            frames->items[kept++] = *frame;
    }
    frames->count = kept;
    return kept ? NULL : vec_push(frames, SITE_UNKNOWN);
}
