/* Separators inside the names of functions that a linker name does not identify. */
#pragma once

/* In a system name, introduces a suffix that distinguishes functions with the same name. */
#define SCOPE_MARK ".scope="
/* Between the names of functions that share one copy of their code. */
#define SHARED_CODE_MARK " | "
