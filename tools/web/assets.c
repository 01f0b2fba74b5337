/* The page's files, embedded as strings. The Makefile lists them as dependencies of this file. */
#include "assets.h"

#define INCLUDE(file) ".incbin \"tools/web/" file "\"\n"
#define ASSET(name, contents)                                                                   \
    __asm__(".pushsection .rodata\n.global " #name "\n.hidden " #name "\n" #name ":\n" contents \
            ".byte 0\n.popsection")

ASSET(page_markup, INCLUDE("page.html"));
ASSET(page_style, INCLUDE("page.css") INCLUDE("timeline.css") INCLUDE("panels.css"));
ASSET(page_script,
      INCLUDE("dom.js") INCLUDE("format.js") INCLUDE("url_state.js") INCLUDE("data.js")
          INCLUDE("stacks.js") INCLUDE("moments.js") INCLUDE("statistics.js")
              INCLUDE("comparison.js") INCLUDE("model.js") INCLUDE("boxes.js") INCLUDE("flames.js")
                  INCLUDE("timeline.js") INCLUDE("functions.js") INCLUDE("source.js")
                      INCLUDE("details.js") INCLUDE("header.js") INCLUDE("main.js"));
