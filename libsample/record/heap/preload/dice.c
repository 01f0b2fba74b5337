#include "dice.h"

uint32_t logarithms[(1 << LOGARITHM_BITS) + 1];
THREAD_LOCAL uint64_t dice;

/* ln((i + 1) / i) is 2 / (2i + 1), to within 4e-8 from i = 128 on. */
void dice_start(void)
{
    enum { STEPS = 1 << LOGARITHM_BITS, SPARE_BITS = 16 };
    uint64_t sum = 0;
    for (uint64_t i = STEPS; i < 2 * STEPS; i++) {
        sum += (UINT64_C(2) << (FRACTION_BITS + SPARE_BITS)) / (2 * i + 1);
        logarithms[i + 1 - STEPS] = (uint32_t)(sum >> SPARE_BITS);
    }
}
