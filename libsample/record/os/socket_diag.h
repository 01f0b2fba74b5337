/* Queries the kernel's tables of sockets through sock_diag(7), as ss(8) does. */
#pragma once

#include "libsample/base/cursor.h"

/* `reply` is the payload of one message. */
typedef sp_error *socket_visitor(void *context, struct bytes reply);

/* Visits each socket that `request` selects; none if the kernel refuses. Only root can look into
 * the network namespace of `pid`, if that is another one. */
MUST_USE sp_error *socket_diag_query(uint32_t pid, struct bytes request, bool is_dump,
                                     socket_visitor *visit, void *context);
