#pragma once

/* Call before loading profiles: page faults otherwise take a fifth of a large report's time. */
void tune_heap(void);
