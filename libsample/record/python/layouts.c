#include "layouts.h"

#include <stddef.h>

/* clang-format off */
static const struct python_layout layouts[] = {
    /*   runtime    interpreter  thread    cframe   frame             code                           string */
    {10, {32, 352}, {0, 8, 0},    {24, 48}, {0, 8},  {24, 32, 96, 0},  {112, 104, 40, 120, 0, 176},   {48, 72}},
    {11, {40, 360}, {0, 16, 0},   {0, 56},  {8, 16}, {48, 32, 56, 69}, {128, 112, 72, 136, 168, 184}, {48, 72}},
    {12, {40, 0},   {0, 72, 384}, {0, 56},  {0, 8},  {8, 0, 56, 70},   {128, 112, 68, 136, 176, 192}, {40, 56}},
    {13, {0, 0},    {0, 0, 16},   {72, 0},  {0, 0},  {8, 0, 56, 70},   {128, 112, 68, 136, 184, 200}, {40, 56}},
    {14, {0, 0},    {0, 0, 16},   {72, 0},  {0, 0},  {8, 0, 56, 74},   {128, 112, 68, 136, 192, 208}, {40, 56}},
    {15, {0, 0},    {0, 0, 16},   {72, 0},  {0, 0},  {8, 0, 56, 74},   {128, 112, 68, 136, 192, 208}, {40, 56}},
};
/* clang-format on */

const struct python_layout *python_layout_of(uint32_t minor)
{
    return minor >= OLDEST_PYTHON && minor <= NEWEST_PYTHON ? &layouts[minor - OLDEST_PYTHON]
                                                            : NULL;
}
