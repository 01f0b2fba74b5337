#include "ownership.h"

bool is_system_library(const char *path)
{
    static const char *const folders[] = {"/usr/lib/", "/usr/lib64/", "/usr/lib32/", "/lib/",
                                          "/lib64/"};
    static const char *const names[] = {"libc.so",     "libm.so",  "libstdc++.so", "libc++.so",
                                        "libgcc_s.so", "ld-linux", "ld-musl"};
    bool is_system = path[0] == '[' && !equal(path, "[jit]");
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        is_system |= starts_with(path, folders[i]) && strstr(base_name(path), ".so");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        is_system |= starts_with(base_name(path), names[i]);
    return is_system;
}

bool is_system_function(const sp_function *function)
{
    static const char *const folders[] = {
        "/usr/include/", "/usr/local/include/", "/usr/lib/", "/usr/share/go", "/usr/local/go/",
        "/rustc/",       "/rust/deps/",         "library/"};
    static const char *const parts[] = {"/include/c++/", "/lib/gcc/", "/lib/clang/",
                                        "/.cargo/registry/", "/rustlib/src/"};
    /* Without debug data, only the name tells. */
    static const char *const prefixes[] = {"std::", "__gnu_cxx::"};
    bool is_system = ends_with(function->name, "@plt") || equal(function->name, "[plt]") ||
                     equal(function->name, "_start");
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        is_system |= starts_with(function->file, folders[i]) &&
                     (folders[i][0] == '/' || ends_with(function->file, ".rs"));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        is_system |= strstr(function->file, parts[i]) != NULL;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        is_system |= !*function->file && starts_with(function->name, prefixes[i]);
    return is_system;
}
