/* Built twice. Each plugin's hot function is at the offset of the other's uncalled function. */
#include "call.h"

#ifdef PLUGIN_B
COMPUTING(plugin_b_never)
COMPUTING(plugin_b_hot)
#else
COMPUTING(plugin_a_hot)
COMPUTING(plugin_a_never)
#endif
