/* Linked into a program that only computes, so that its profile is sure to have a system call. */
#include <unistd.h>

__attribute__((constructor)) static void wait_briefly(void)
{
    usleep(20000);
}
