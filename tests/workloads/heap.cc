// Programs whose allocations are known. heap SHAPE
#include "burn.h"

#include <cerrno>
#include <cfenv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <initializer_list>
#include <malloc.h>
#include <new>
#include <sched.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks): leaks are the
// point
constexpr size_t MB = 1000000, MOST_BLOCKS = 100000;
static void *volatile blocks[MOST_BLOCKS];
static volatile size_t too_much = size_t(1) << 60;

#define ALLOCATES(name)                              \
    KEPT static void name(size_t count, size_t size) \
    {                                                \
        for (size_t i = 0; i < count; i++)           \
            blocks[i] = malloc(size);                \
    }

ALLOCATES(many_small)
ALLOCATES(few_huge)
ALLOCATES(leak)
ALLOCATES(late_leak)
ALLOCATES(short_peak)
ALLOCATES(in_thread)
ALLOCATES(in_child)

static void free_all(size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
}

KEPT static void grow()
{
    for (size_t size = MB / 10; size <= 10 * MB; size += MB / 10)
        blocks[0] = realloc(size > MB / 10 ? blocks[0] : nullptr, size); /* grows */
    free_all(1);
}

static void known()
{
    leak(20000, 1000);
    many_small(MOST_BLOCKS, 100);
    free_all(MOST_BLOCKS);
    few_huge(3, 10 * MB);
    free_all(3);
    grow();
    short_peak(10000, 5000);
    free_all(10000);
}

/* Always 2 MB in use, in blocks that are replaced 500 times. */
static void churn()
{
    for (size_t i = 0; i < MB; i++) {
        free(blocks[i % 2000]);
        blocks[i % 2000] = malloc(1000);
    }
}

static void phases()
{
    leak(10, MB);
    usleep(200000);
    short_peak(30, MB);
    usleep(100000);
    free_all(30);
    late_leak(5, MB);
    usleep(200000);
}

struct alignas(256) Aligned {
    char bytes[1024];
};

/* 13 blocks of 1,024 bytes, one at a time. */
KEPT static void whole_family()
{
    constexpr size_t size = sizeof(Aligned);
    void *block = nullptr;
    free(blocks[0] = malloc(size));
    free(blocks[0] = calloc(4, size / 4));
    free(blocks[0] = realloc(blocks[1], size));
    free(blocks[0] = reallocarray(blocks[1], 4, size / 4));
    free(blocks[0] = memalign(64, size));
    free(blocks[0] = aligned_alloc(64, size));
    free(blocks[0] = valloc(size));
    free(posix_memalign(&block, 64, size) == 0 ? blocks[0] = block : nullptr);
    operator delete(blocks[0] = operator new(size), size);
    delete[] static_cast<char *>(blocks[0] = new char[size]);
    delete[] static_cast<char *>(blocks[0] = new (std::nothrow) char[size]);
    delete static_cast<Aligned *>(blocks[0] = new Aligned);
    if (reinterpret_cast<size_t>(blocks[0]) % alignof(Aligned))
        abort();
    delete[] static_cast<Aligned *>(blocks[0] = new (std::nothrow) Aligned[1]);
}

static void relatives()
{
    std::thread([] { in_thread(1000, 1000); }).join();
    free_all(1000);
    leak(1000, 1000);
    if (fork() == 0) {
        free_all(1000);
        in_child(1000, 2000);
        _exit(0);
    }
    wait(nullptr);
    if (fork() == 0) {
        short_peak(1, MB / 10);
        execl("/proc/self/exe", "heap", "family", nullptr);
    }
    wait(nullptr);
}

static void failures()
{
    blocks[0] = nullptr;
    leak(1, MB);
    errno = EDOM;
    free(blocks[1] = malloc(MB));
    printf("kept errno %d\n", errno);
    printf("malloc %p\n", blocks[1] = malloc(too_much));
    printf("errno %d\n", errno);
    printf("calloc %p\n", blocks[1] = calloc(too_much, too_much));
    printf("realloc %p\n", blocks[1] = realloc(blocks[0], too_much));
    printf("nothrow %p\n", blocks[1] = new (std::nothrow) char[too_much]);
    std::set_new_handler([] {
        puts("handler");
        std::set_new_handler(nullptr);
    });
    try {
        blocks[1] = new char[too_much];
    } catch (const std::bad_alloc &) {
        puts("bad_alloc");
    }
    printf("dlerror %s\nnext descriptor %d\n", dlerror() ? "set" : "clear", dup(0));
}

static volatile bool is_over;

/* Forks, signals and dlopen, while other threads allocate. */
static void turmoil()
{
    auto allocate = [] {
        for (size_t size = 1; !is_over; size = size * 7 % 100003)
            free(blocks[0] = malloc(size));
    };
    const itimerval often = {{0, 200}, {0, 200}};
    signal(SIGALRM, [](int) {});
    setitimer(ITIMER_REAL, &often, nullptr);
    std::thread threads[] = {std::thread(allocate), std::thread(allocate)};
    for (int round = 0; round < 20; round++) {
        dlclose(dlopen("libz.so.1", RTLD_NOW));
        if (fork() == 0) {
            in_child(10, 1000);
            _exit(0);
        }
        wait(nullptr);
    }
    is_over = true;
    for (std::thread &thread : threads)
        thread.join();
}

/* Its stack ends at a page that cannot be read. */
static void coroutine()
{
    constexpr size_t size = 32768;
    char *stack = static_cast<char *>(
        mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(stack + size, size, PROT_NONE);
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = {stack, 0, size};
    inner.uc_link = &outer;
    makecontext(
        &inner, [] { leak(1, 10 * MB); }, 0);
    swapcontext(&outer, &inner);
}

static void killed()
{
    leak(10, MB);
    raise(SIGKILL);
}

static void outlives()
{
    leak(1, MB);
    puts("started");
    fflush(stdout);
    getchar();
    churn();
    puts("done");
}

static void mapped()
{
    leak(1, MB);
    blocks[0] = mmap(nullptr, 80 * MB, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

// The luckiest of the rounds seems higher than the spike.
static void spike()
{
    for (int round = 0; round < 200; round++) {
        many_small(5000, 4000);
        free_all(5000);
    }
    few_huge(1, 26 * MB);
    free_all(1);
}

static void leaves_parent()
{
    leak(1, 10 * MB);
    void *inherited = blocks[0];
    for (int generation = 0; generation < 2; generation++)
        if (fork())
            _exit(0);
    usleep(200000);
    in_child(1, 8 * MB);
    free(inherited);
}

static void namespaces()
{
    for (int i = 0; i < 3; i++) {
        if (fork())
            continue;
        if (unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0)
            puts("denied");
        else if (!fork())
            in_child(1, 10 * MB), usleep(400000);
        wait(nullptr);
        exit(0);
    }
    while (wait(nullptr) > 0)
        continue;
}

static void empty()
{
    feclearexcept(FE_ALL_EXCEPT);
    many_small(MOST_BLOCKS, 0);
    printf("flags %d\n", fetestexcept(FE_ALL_EXCEPT));
}

constexpr size_t BLOCK = 1000, PAGE = 4096;

static void expect(bool holds)
{
    if (!holds)
        abort();
}

/* One block for each form of delete. */
KEPT static void to_be_deleted()
{
    const std::align_val_t page{PAGE};
    for (size_t i = 0; i < 3; i++) {
        blocks[i] = i ? operator new(BLOCK) : operator new(BLOCK, std::nothrow);
        blocks[3 + i] = i ? operator new[](BLOCK) : operator new[](BLOCK, std::nothrow);
        blocks[6 + i] = i ? operator new(BLOCK, page) : operator new(BLOCK, page, std::nothrow);
        blocks[9 + i] = i ? operator new[](BLOCK, page) : operator new[](BLOCK, page, std::nothrow);
    }
    for (size_t i = 6; i < 12; i++)
        expect(reinterpret_cast<size_t>(blocks[i]) % PAGE == 0);
}

static void delete_in_each_way()
{
    const std::align_val_t page{PAGE};
    operator delete(blocks[0], std::nothrow);
    operator delete(blocks[1]);
    operator delete(blocks[2], BLOCK);
    operator delete[](blocks[3], std::nothrow);
    operator delete[](blocks[4]);
    operator delete[](blocks[5], BLOCK);
    operator delete(blocks[6], page, std::nothrow);
    operator delete(blocks[7], page);
    operator delete(blocks[8], BLOCK, page);
    operator delete[](blocks[9], page, std::nothrow);
    operator delete[](blocks[10], page);
    operator delete[](blocks[11], BLOCK, page);
}

KEPT static void *to_be_resized()
{
    return malloc(2 * BLOCK);
}

KEPT static void *to_be_kept()
{
    return malloc(BLOCK);
}

KEPT static void on_pages()
{
    void *block = nullptr;
    expect(posix_memalign(&block, PAGE, BLOCK) == 0);
    for (void *const volatile aligned :
         {block, valloc(BLOCK), pvalloc(BLOCK), memalign(PAGE, BLOCK), aligned_alloc(PAGE, PAGE)})
        expect(reinterpret_cast<size_t>(aligned) % PAGE == 0);
}

KEPT static void in_vain(void *block)
{
    errno = 0;
    expect(!(blocks[20] = reallocarray(block, too_much + 1, 16)) && errno == ENOMEM);
    expect(!(blocks[20] = calloc(too_much + 1, 16)));
    blocks[21] = block;
    expect(posix_memalign(&block, 3, BLOCK) == EINVAL &&
           posix_memalign(&block, 64, too_much) == ENOMEM);
    expect(!(blocks[20] = realloc(blocks[21], too_much)));
}

/* Nothing is allocated after a block is given back, as a new block at its address would hide it. */
KEPT static void edges()
{
    to_be_deleted();
    on_pages();
    for (size_t i = 12; i < 18; i++)
        blocks[i] = i < 16 ? to_be_resized() : to_be_kept();
    in_vain(blocks[16]);
    in_vain(blocks[17]);
    blocks[12] = realloc(blocks[12], BLOCK);
    blocks[13] = reallocarray(blocks[13], 1000, BLOCK);
    blocks[14] = realloc(blocks[14], 0); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    blocks[15] = reallocarray(blocks[15], 0, BLOCK);
    free(blocks[17]);
    delete_in_each_way();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } shapes[] = {{"known", known},          {"churn", churn},           {"phases", phases},
                  {"family", whole_family},  {"relatives", relatives},   {"failures", failures},
                  {"turmoil", turmoil},      {"coroutine", coroutine},   {"killed", killed},
                  {"outlives", outlives},    {"mapped", mapped},         {"spike", spike},
                  {"daemon", leaves_parent}, {"namespaces", namespaces}, {"empty", empty},
                  {"edges", edges}};
    for (const auto &shape : shapes)
        if (strcmp(argv[1], shape.name) == 0)
            shape.run();
    if (argc > 2)
        late_leak(strtoul(argv[2], nullptr, 10), MB);
    return 0;
}
// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)
