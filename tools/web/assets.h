#pragma once

extern const char page_markup[], page_style[], page_script[];
