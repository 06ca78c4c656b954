/* What a run of bytes copied from a process is. Trace files hold these numbers: append, never renumber. */
#pragma once

enum blob_type {
    BLOB_PATH = 1,      /* without its NUL */
    BLOB_STRING = 2,    /* text that is not a path, without its NUL */
    BLOB_DATA_READ = 3, /* I/O data; from a vector, the segments joined */
    BLOB_DATA_WRITTEN = 4,
    BLOB_ARGUMENTS = 5, /* strings, each with its NUL */
    BLOB_ENVIRONMENT = 6,
    BLOB_BYTES = 7,       /* of a type that the other arguments decide, such as a socket option's value */
    BLOB_PACKED_ARGS = 8, /* the arguments of a call that takes them from memory */
    BLOB_IOVEC = 9,       /* the array itself */
    BLOB_MSGHDR = 10,
    BLOB_MMSGHDR = 11, /* one element, whose position is the blob's index */
    BLOB_CONTROL = 12, /* a message's ancillary data */
    BLOB_SOCKADDR = 13,
    BLOB_SOCKLEN = 14,
    BLOB_POINTERS = 15, /* no bytes: `full` counts the entries of an environment that was not copied */
};
