"""sprec --heap sees the functions that allocators have beside the malloc family, in a mock that has them all."""
from harness import *
from heaps import EXACT, value

# By the parameters that jemalloc, gperftools and mimalloc document. Each call asks for 1,000 bytes.
ALLOCATING = {
    "size": """__libc_malloc __libc_valloc __libc_pvalloc tc_malloc tc_malloc_skip_new_handler tc_valloc tc_pvalloc tc_new tc_newarray
        mi_malloc mi_malloc_small mi_zalloc mi_zalloc_small mi_valloc mi_pvalloc mi_new mi_new_nothrow""",
    "size flags": "mallocx tc_new_nothrow tc_newarray_nothrow",
    "size align": """tc_new_aligned tc_new_aligned_nothrow tc_newarray_aligned tc_newarray_aligned_nothrow mi_malloc_aligned
        mi_malloc_aligned_at mi_zalloc_aligned mi_zalloc_aligned_at mi_new_aligned mi_new_aligned_nothrow""",
    "align size": "_aligned_malloc __libc_memalign tc_memalign mi_memalign mi_aligned_alloc",
    "count unit": "__libc_calloc tc_calloc mi_calloc mi_mallocn mi_new_n mi_calloc_aligned mi_calloc_aligned_at",
    "heap size": """mi_heap_malloc mi_heap_malloc_small mi_heap_malloc_aligned mi_heap_malloc_aligned_at mi_heap_zalloc
        mi_heap_zalloc_aligned mi_heap_zalloc_aligned_at mi_heap_alloc_new""",
    "heap count unit": "mi_heap_calloc mi_heap_mallocn mi_heap_calloc_aligned mi_heap_calloc_aligned_at mi_heap_alloc_new_n",
    "block size": """__libc_realloc rallocx tc_realloc mi_realloc mi_realloc_aligned mi_realloc_aligned_at mi_rezalloc mi_rezalloc_aligned
        mi_rezalloc_aligned_at mi_expand mi__expand mi_new_realloc reallocf mi_reallocf""",
    "block count unit": """mi_reallocn mi_reallocarray mi_recalloc mi_recalloc_aligned mi_recalloc_aligned_at mi_aligned_recalloc
        mi_aligned_offset_recalloc mi_new_reallocn""",
    "heap block size": """mi_heap_realloc mi_heap_realloc_aligned mi_heap_realloc_aligned_at mi_heap_rezalloc mi_heap_rezalloc_aligned
        mi_heap_rezalloc_aligned_at mi_heap_reallocf""",
    "heap block count unit": "mi_heap_reallocn mi_heap_recalloc mi_heap_recalloc_aligned mi_heap_recalloc_aligned_at",
    "text none": "strdup strndup realpath wcsdup mi_strdup mi_strndup mi_mbsdup mi_realpath",
    "heap text none": "mi_heap_strdup mi_heap_strndup mi_heap_realpath",
    "result align size": "__posix_memalign tc_posix_memalign mi_posix_memalign",
    "result count unit": "reallocarr mi_reallocarr",
}
PARAMETERS = {name: parameters.split() for parameters, names in ALLOCATING.items() for name in names.split()}
FREEING = """free_sized free_aligned_sized cfree vfree __libc_free __libc_cfree dallocx sdallocx tc_free tc_cfree tc_free_sized tc_free_aligned_sized
    mi_free mi_cfree mi_free_size mi_free_aligned mi_free_size_aligned""".split()
FREEING += [f"tc_delete{array}{form}" for array in ("", "array") for form in ("", "_sized", "_nothrow", "_aligned", "_sized_aligned", "_aligned_nothrow")]
RESIZING = [name for name, parameters in PARAMETERS.items() if "block" in parameters or name.endswith("reallocarr")]


def list_functions():
    """As mock_allocator.c expects them."""
    lines = [f"FREES({name})" for name in FREEING]
    for name, parameters in PARAMETERS.items():
        kind = "STORES" if "result" in parameters else "COPIES" if name == "wcsdup" else "GIVES"
        lines.append(f"{kind}({name}, {int(name in RESIZING)}, {', '.join(parameters)})")
    return "\n".join(lines) + "\n"


def by_caller(metric):
    return {row["name"]: row["self"] for row in Report("--metric", metric).rows if row["self"] and row["file"].endswith(("functions.h", "_user.c"))}


def test_each_function_counts_once_however_it_is_bound():
    Path("functions.h").write_text(list_functions())
    flags = ["-w", "-fno-builtin", "-D_GNU_SOURCE", "-I.", '-DFUNCTIONS="functions.h"']
    run("gcc", *flags, "-shared", "-fPIC", "-Wl,--hash-style=sysv,-z,lazy", WORKLOADS / "mock_allocator.c", "-o", "libmock.so")
    run("gcc", *flags, "-g", WORKLOADS / "mock_allocator_user.c", "./libmock.so", "-Wl,-z,lazy,-z,relro", "-o", "user")
    run("sprec", *EXACT, "./user")

    kept = {f"by_{name}": 1000 for name in PARAMETERS}
    kept |= {f"kept_by_failed_{name}": 7 for name in RESIZING if not name.endswith("reallocf")}
    kept |= {"by_address": 3000, "grow_in_place": 1000 + 1024, "kept_by_failed_xallocx": 7, "in_other_heap": 1000}
    assert by_caller("inuse_space") == kept and "heap-unseen" not in Report().warnings
    allocated = by_caller("alloc_space")
    assert {name: allocated[name] for name in kept} == kept and allocated["in_destroyed_heap"] == 2000
    assert value("alloc_space", "through_another", "inclusive") == 2000
