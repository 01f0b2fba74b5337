/*
 * A fast path for the three messages that a profile has thousands of. protobuf-c's table-driven
 * unpacking takes half of the time to read a file. This fills the same struct as protobuf-c, or
 * returns NULL for anything unusual, which the caller passes to protobuf-c.
 */
#pragma once

#include "wire.h"

#include "libsample/base/arena.h"
#include "libsample/base/cursor.h"

void *quick_unpack(const ProtobufCMessageDescriptor *type, struct bytes packed,
                   struct arena *scratch);
