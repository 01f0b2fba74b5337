/* Two functions with the same code, which a linker may fold into one. */
#include "burn.h"

KEPT void idle_twin(void)
{
    SPIN(400000);
}

KEPT void busy_twin(void)
{
    SPIN(400000);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        idle_twin();
    FOR_CPU_SECONDS(0.1)
    busy_twin();
    return 0;
}
