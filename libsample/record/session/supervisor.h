/* The sampling thread: it picks the sources of events, and serves them until the recording ends. */
#pragma once

/* Takes a struct session, and closes its channel when it is done. */
void *supervise(void *session);
