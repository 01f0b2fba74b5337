/*
 * A fast path beside protobuf-c, for the three messages that a profile has thousands of: its
 * table-driven unpacking took half of the time to read a file. It fills the struct that
 * protobuf-c would, or returns NULL for anything unusual, which protobuf-c then handles.
 */
#pragma once

#include "wire.h"

#include "libsample/base/arena.h"
#include "libsample/base/cursor.h"

void *quick_unpack(const ProtobufCMessageDescriptor *type, struct bytes packed,
                   struct arena *scratch);
