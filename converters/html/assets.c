/* The page's own files, built in as strings. The Makefile knows that this depends on them. */
#include "assets.h"

#define INCLUDE(file) ".incbin \"converters/html/" file "\"\n"
#define ASSET(name, contents)                                                                   \
    __asm__(".pushsection .rodata\n.global " #name "\n.hidden " #name "\n" #name ":\n" contents \
            ".byte 0\n.popsection")

ASSET(page_markup, INCLUDE("page.html"));
ASSET(page_style, INCLUDE("page.css"));
ASSET(page_script,
      INCLUDE("model.js") INCLUDE("flames.js") INCLUDE("panels.js") INCLUDE("main.js"));
