/* The page's own files, built in as strings. The Makefile knows that this depends on them. */
#include "assets.h"

#define INCLUDE(file) ".incbin \"tools/web/" file "\"\n"
#define ASSET(name, contents)                                                                   \
    __asm__(".pushsection .rodata\n.global " #name "\n.hidden " #name "\n" #name ":\n" contents \
            ".byte 0\n.popsection")

ASSET(page_markup, INCLUDE("page.html"));
ASSET(page_style, INCLUDE("page.css") INCLUDE("timeline.css") INCLUDE("panels.css"));
ASSET(page_script, INCLUDE("words.js") INCLUDE("address.js") INCLUDE("data.js") INCLUDE("stacks.js")
                       INCLUDE("moments.js") INCLUDE("statistics.js") INCLUDE("comparison.js")
                           INCLUDE("model.js") INCLUDE("boxes.js") INCLUDE("flames.js")
                               INCLUDE("timeline.js") INCLUDE("functions.js") INCLUDE("source.js")
                                   INCLUDE("details.js") INCLUDE("header.js") INCLUDE("main.js"));
