/* A program without libraries, so that an input that refers to it is still quick to read. */
static volatile unsigned long sum;

static inline void step(unsigned long i)
{
    sum += i;
}

__attribute__((noinline)) static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    for (unsigned long i = 0; i < 50000000; i++)
        step(i);
}

void start(void)
{
    descend(3);
    __builtin_trap();
}
