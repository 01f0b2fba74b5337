/* The functions that a task is made of. */
#pragma once

/* Takes words such as "compute_a=800": a function, and its length in microseconds. */
void steps_prepare(char **words);
void steps_run(void);

/* The server for ask_by_pipe. answer_requests() returns after stop_answering(). */
void open_pipes(void);
void answer_requests(void);
void stop_answering(void);
