#pragma once

/* Opts in to the process-wide settings for reading binaries. A tool calls it at start-up. */
void binary_set_up_process(void);
