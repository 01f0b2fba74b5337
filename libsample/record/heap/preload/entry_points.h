/*
 * Allocator-specific functions, by behaviour; a to f are the arguments. This is an X-macro list
 * that allocators.c includes several times, so it has no include guard.
 *
 *   ALLOCATES(name, bytes)          returns a block
 *   RESIZES(name, block, bytes)     like realloc
 *   REPLACES(name, block, bytes)    like realloc, but frees the block on failure too
 *   COPIES(name, unit, is_new)      returns a string of `unit`-byte characters; a block if `is_new`
 *   FREES(name)                     frees its first argument
 *   SPECIAL(name, wrapper)          has its own wrapper in allocators.c
 */
/* clang-format off */

/* Functions that glibc or other C libraries also have. */
FREES(free_sized) FREES(free_aligned_sized) FREES(cfree) FREES(vfree)
COPIES(strdup, 1, true) COPIES(strndup, 1, true) COPIES(realpath, 1, !b)
COPIES(wcsdup, sizeof(wchar_t), true)
REPLACES(reallocf, a, b) SPECIAL(reallocarr, resize_through_pointer) ALLOCATES(_aligned_malloc, b)
ALLOCATES(__libc_malloc, a) ALLOCATES(__libc_calloc, bytes_of(a, b)) RESIZES(__libc_realloc, a, b)
ALLOCATES(__libc_memalign, b) ALLOCATES(__libc_valloc, a) ALLOCATES(__libc_pvalloc, a)
FREES(__libc_free) FREES(__libc_cfree) SPECIAL(__posix_memalign, allocate_through_pointer)

/* jemalloc */
ALLOCATES(mallocx, a) RESIZES(rallocx, a, b) SPECIAL(xallocx, resize_in_place)
FREES(dallocx) FREES(sdallocx)

/* tcmalloc, of gperftools */
ALLOCATES(tc_malloc, a) ALLOCATES(tc_malloc_skip_new_handler, a)
ALLOCATES(tc_calloc, bytes_of(a, b)) RESIZES(tc_realloc, a, b)
ALLOCATES(tc_memalign, b) ALLOCATES(tc_valloc, a) ALLOCATES(tc_pvalloc, a)
SPECIAL(tc_posix_memalign, allocate_through_pointer)
ALLOCATES(tc_new, a) ALLOCATES(tc_new_nothrow, a)
ALLOCATES(tc_new_aligned, a) ALLOCATES(tc_new_aligned_nothrow, a)
ALLOCATES(tc_newarray, a) ALLOCATES(tc_newarray_nothrow, a)
ALLOCATES(tc_newarray_aligned, a) ALLOCATES(tc_newarray_aligned_nothrow, a)
FREES(tc_free) FREES(tc_cfree) FREES(tc_free_sized) FREES(tc_free_aligned_sized)
FREES(tc_delete) FREES(tc_delete_sized) FREES(tc_delete_nothrow)
FREES(tc_delete_aligned) FREES(tc_delete_sized_aligned) FREES(tc_delete_aligned_nothrow)
FREES(tc_deletearray) FREES(tc_deletearray_sized) FREES(tc_deletearray_nothrow)
FREES(tc_deletearray_aligned) FREES(tc_deletearray_sized_aligned)
FREES(tc_deletearray_aligned_nothrow)

/* mimalloc */
ALLOCATES(mi_malloc, a) ALLOCATES(mi_malloc_small, a)
ALLOCATES(mi_malloc_aligned, a) ALLOCATES(mi_malloc_aligned_at, a)
ALLOCATES(mi_zalloc, a) ALLOCATES(mi_zalloc_small, a)
ALLOCATES(mi_zalloc_aligned, a) ALLOCATES(mi_zalloc_aligned_at, a)
ALLOCATES(mi_calloc, bytes_of(a, b)) ALLOCATES(mi_mallocn, bytes_of(a, b))
ALLOCATES(mi_calloc_aligned, bytes_of(a, b)) ALLOCATES(mi_calloc_aligned_at, bytes_of(a, b))
ALLOCATES(mi_memalign, b) ALLOCATES(mi_aligned_alloc, b)
ALLOCATES(mi_valloc, a) ALLOCATES(mi_pvalloc, a)
SPECIAL(mi_posix_memalign, allocate_through_pointer)
ALLOCATES(mi_new, a) ALLOCATES(mi_new_nothrow, a) ALLOCATES(mi_new_n, bytes_of(a, b))
ALLOCATES(mi_new_aligned, a) ALLOCATES(mi_new_aligned_nothrow, a)
RESIZES(mi_realloc, a, b) RESIZES(mi_realloc_aligned, a, b) RESIZES(mi_realloc_aligned_at, a, b)
RESIZES(mi_rezalloc, a, b) RESIZES(mi_rezalloc_aligned, a, b) RESIZES(mi_rezalloc_aligned_at, a, b)
RESIZES(mi_expand, a, b) RESIZES(mi__expand, a, b) REPLACES(mi_reallocf, a, b)
RESIZES(mi_reallocn, a, bytes_of(b, c)) RESIZES(mi_reallocarray, a, bytes_of(b, c))
RESIZES(mi_recalloc, a, bytes_of(b, c)) RESIZES(mi_recalloc_aligned, a, bytes_of(b, c))
RESIZES(mi_recalloc_aligned_at, a, bytes_of(b, c))
RESIZES(mi_aligned_recalloc, a, bytes_of(b, c))
RESIZES(mi_aligned_offset_recalloc, a, bytes_of(b, c))
RESIZES(mi_new_realloc, a, b) RESIZES(mi_new_reallocn, a, bytes_of(b, c))
SPECIAL(mi_reallocarr, resize_through_pointer)
COPIES(mi_strdup, 1, true) COPIES(mi_strndup, 1, true) COPIES(mi_mbsdup, 1, true)
COPIES(mi_realpath, 1, !b)
FREES(mi_free) FREES(mi_cfree) FREES(mi_free_size) FREES(mi_free_aligned)
FREES(mi_free_size_aligned)

ALLOCATES(mi_heap_malloc, b) ALLOCATES(mi_heap_malloc_small, b)
ALLOCATES(mi_heap_malloc_aligned, b) ALLOCATES(mi_heap_malloc_aligned_at, b)
ALLOCATES(mi_heap_zalloc, b)
ALLOCATES(mi_heap_zalloc_aligned, b) ALLOCATES(mi_heap_zalloc_aligned_at, b)
ALLOCATES(mi_heap_calloc, bytes_of(b, c)) ALLOCATES(mi_heap_mallocn, bytes_of(b, c))
ALLOCATES(mi_heap_calloc_aligned, bytes_of(b, c))
ALLOCATES(mi_heap_calloc_aligned_at, bytes_of(b, c))
ALLOCATES(mi_heap_alloc_new, b) ALLOCATES(mi_heap_alloc_new_n, bytes_of(b, c))
RESIZES(mi_heap_realloc, b, c) REPLACES(mi_heap_reallocf, b, c)
RESIZES(mi_heap_realloc_aligned, b, c) RESIZES(mi_heap_realloc_aligned_at, b, c)
RESIZES(mi_heap_rezalloc, b, c)
RESIZES(mi_heap_rezalloc_aligned, b, c) RESIZES(mi_heap_rezalloc_aligned_at, b, c)
RESIZES(mi_heap_reallocn, b, bytes_of(c, d)) RESIZES(mi_heap_recalloc, b, bytes_of(c, d))
RESIZES(mi_heap_recalloc_aligned, b, bytes_of(c, d))
RESIZES(mi_heap_recalloc_aligned_at, b, bytes_of(c, d))
COPIES(mi_heap_strdup, 1, true) COPIES(mi_heap_strndup, 1, true) COPIES(mi_heap_realpath, 1, !c)
SPECIAL(mi_heap_destroy, destroy_heap)

    /* clang-format on */
