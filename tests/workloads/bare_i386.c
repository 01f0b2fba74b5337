/* A 32-bit x86 program that needs no 32-bit C library. It computes in leaf(), under outer(). */
static volatile unsigned turns;

__attribute__((noinline)) static void leaf(void)
{
    for (int i = 0; i < 100000000; i++)
        turns++;
}

__attribute__((noinline)) static void outer(void)
{
    leaf();
    turns = 0;
}

__attribute__((used)) static int run(void)
{
    outer();
    return (int)turns;
}

/* clang-format off */
__asm__(".globl _start; .type _start, @function\n"
        "_start: xor %ebp, %ebp; call run; mov %eax, %ebx; mov $1, %eax; int $0x80; hlt\n"
        ".size _start, .-_start");
/* clang-format on */
