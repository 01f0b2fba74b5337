/* The page's files, embedded as strings. The Makefile lists them as dependencies of this file. */
#include "assets.h"

#define INCLUDE(file) ".incbin \"tools/web/" file "\"\n"
#define ASSET(name, contents)                                                                   \
    __asm__(".pushsection .rodata\n.global " #name "\n.hidden " #name "\n" #name ":\n" contents \
            ".byte 0\n.popsection")

/* clang-format off */
ASSET(page_markup, INCLUDE("page.html"));
ASSET(page_style, INCLUDE("page.css") INCLUDE("tables.css") INCLUDE("timeline.css"));
ASSET(page_script,
      /* The data, and its sums. */
      INCLUDE("format.js") INCLUDE("data.js") INCLUDE("labels.js") INCLUDE("stacks.js")
      INCLUDE("moments.js") INCLUDE("totals.js") INCLUDE("model.js") INCLUDE("calls.js")
      INCLUDE("splitters.js") INCLUDE("boxes.js") INCLUDE("flame_layout.js") INCLUDE("search.js")
      /* The panels. */
      INCLUDE("dom.js") INCLUDE("url_state.js") INCLUDE("table.js") INCLUDE("sheet.js")
      INCLUDE("lists.js") INCLUDE("source.js") INCLUDE("details.js") INCLUDE("flames.js")
      INCLUDE("graph.js") INCLUDE("lanes.js") INCLUDE("heap_chart.js") INCLUDE("timeline.js")
      INCLUDE("filters.js") INCLUDE("views.js") INCLUDE("header.js") INCLUDE("main.js"));
/* clang-format on */
