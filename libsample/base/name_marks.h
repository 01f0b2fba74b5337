/* What a function's names say where one name is not enough. */
#pragma once

/* In a system name, after the linker's: what tells a function from others of its name. */
#define SCOPE_MARK ".scope="
/* Between the names of functions that share one copy of their code. */
#define SHARED_CODE_MARK " | "
