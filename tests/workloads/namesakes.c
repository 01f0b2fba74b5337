/* Compiled once for each -DPART, it has a static function of one name in each; without, main. */
#include "burn.h"

#ifdef PART
KEPT static void step(void)
{
    BURN(SECONDS);
}

KEPT void PART(void)
{
    step();
}
#else
void first(void), second(void);

int main(void)
{
    first();
    second();
    return 0;
}
#endif
