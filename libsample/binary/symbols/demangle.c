#include "demangle.h"

#include "libsample/base/text.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares basename() again */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Fedora's binutils-devel has it */
#endif

/* libiberty demangles on the stack, so its own limit of 1,024 characters is only raised. */
enum { MAX_MANGLED_LENGTH = 16384 };

bool is_mangled(const char *name)
{
    return starts_with(name, "_Z") || starts_with(name, "_R");
}

/* The length of the clone suffix at `text`, including trailing numbers; 0 if there is none. */
static size_t clone_suffix_length(const char *text)
{
    static const char *const kinds[] = {".cold",     ".isra", ".constprop",  ".part",
                                        ".lto_priv", ".llvm", ".localalias", ".specialized",
                                        ".__uniq",   ".abi0"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!starts_with(text, kinds[i]))
            continue;
        size_t length = strlen(kinds[i]);
        while (text[length] == '.' && strspn(text + length + 1, "0123456789"))
            length += 1 + strspn(text + length + 1, "0123456789");
        return length;
    }
    return 0;
}

size_t length_without_clone_suffixes(const char *name)
{
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        const char *end = dot;
        for (size_t length; (length = clone_suffix_length(end));)
            end += length;
        if (dot > name && !*end)
            return (size_t)(dot - name);
    }
    return strlen(name);
}

static char *demangle(const char *symbol)
{
    int options = DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
    if (starts_with(symbol, "_Z") && strlen(symbol) <= MAX_MANGLED_LENGTH)
        options |= DMGL_NO_RECURSE_LIMIT;
    return is_mangled(symbol) ? cplus_demangle(symbol, options) : NULL;
}

const char *readable_coroutine(struct arena *arena, const char *name)
{
    const char *end = strstr(name, COROUTINE_FRAME), *start = end;
    while (start && start > name && !strchr("(:", start[-1]))
        start--;
    SCOPED_MEMORY char *symbol = end ? strndup(start, (size_t)(end - start)) : NULL;
    SCOPED_MEMORY char *demangled = symbol ? demangle(symbol) : NULL;
    return demangled ? arena_printf(arena, "%s [coroutine]", demangled) : arena_string(arena, name);
}

const char *readable_name(struct arena *arena, const char *symbol)
{
    /* A symbol version after the @ is dropped, but "@plt" is kept. */
    const char *at = strchrnul(symbol, '@');
    bool is_version = *at && !at[strspn(at, "@ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.")];
    if (!is_version && !equal(at, "@plt"))
        at += strlen(at);
    char *plain = arena_copy(arena, symbol, (size_t)(at - symbol));
    if (!plain)
        return NULL;
    plain[length_without_clone_suffixes(plain)] = '\0';
    SCOPED_MEMORY char *demangled = demangle(plain);
    if (demangled && strstr(demangled, COROUTINE_FRAME))
        return readable_coroutine(arena, demangled);
    if (!demangled && (is_version || !*at))
        return plain;
    return arena_printf(arena, "%s%s", demangled ? demangled : plain, is_version ? "" : at);
}
