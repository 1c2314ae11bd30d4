"""The messages between the host and the sandbox's processes."""

import struct

# Every message opens with a kind and a number.
HEADER = struct.Struct("<Bq")

# To the warm parent. It is told only numbers, so it holds no skill's code or data to pass on to a child.
PRELOAD = 1  # the index of a module among the importable ones
FORK = 2  # a child's serial number; its two descriptors come along
REAP = 3  # a child's serial number; a descriptor comes along if its exit code is wanted

# To a child. The number is the length of what follows.
COMPILE = 4
CALL = 5

# To the host.
READY = 6  # the child's process id
VALUE = 7  # the length of what follows
ERROR = 8  # the length of what follows
EXITED = 9  # the exit code, negative for a signal

# How often to check for the host, whose sockets stay open past its death if it has forked.
HOST_CHECK_SECONDS = 1
# How long a process may take to get ready, which is no part of a step's own time.
START_SECONDS = 60
