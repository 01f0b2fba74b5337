#include "process_setup.h"

#include "dwarf/debug_info.h"
#include "libsample/binary/elf/guard.h"

void binary_set_up_process(void)
{
    guard_install_handlers();
    debug_info_disable_allocation_tracking();
}
