// Replaces operator new and one operator delete, or with -DMALLOC the malloc family.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

alignas(16) static char pool[1 << 22];
static size_t used;

static void *take(size_t size)
{
    used += (size + 15) / 16 * 16;
    return pool + used - (size + 15) / 16 * 16;
}

#ifdef MALLOC
extern "C" {
void *malloc(size_t size)
{
    return take(size);
}

void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

void *realloc(void *block, size_t size)
{
    return block ? memmove(take(size), block, size) : take(size);
}

void free(void *)
{
}
}
#else
void *operator new(size_t size)
{
    return take(size);
}

void operator delete(void *) noexcept
{
}
#endif

// The library's array forms must still reach the replacements.
extern "C" int work()
{
    const size_t before = used;
    char *volatile block = new char[1000];
    delete[] block;
    const std::vector<char> list(1000);
    printf("pool has %s\n", used - before >= 1000 ? "grown" : "not grown");
    return 0;
}

int main()
{
    return work();
}
