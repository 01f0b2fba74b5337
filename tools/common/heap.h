#pragma once

/* For the start of a tool that loads profiles: page faults took a fifth of a large report's time.
 */
void tune_heap(void);
