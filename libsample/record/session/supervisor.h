/* The sampling thread: it selects the event sources and runs them until the recording ends. */
#pragma once

/* The thread's entry point. Takes a struct session, and closes its channel when done. */
void *supervise(void *session);
