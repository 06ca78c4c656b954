/* Follows descriptors and working directories through the calls that change them. The decoder drives it. */
#pragma once

#include "abi/call_set.h"
#include "decode/call.h"
#include "decode/renames.h"

/* A zeroed tracker is ready. */
struct tracker {
    struct map addresses; /* a Unix socket's address to what was bound there */
    struct map found;     /* the inode of a socket that was open at the attach to its file or description */
    struct renames renames;
    struct buffer scratch;
};

void tracker_free(struct tracker *tracker);

/* When a call's arguments become known: fills in its files and directory. */
void tracker_enter(struct tracker *tracker, struct file_context *context, struct call *call);
void tracker_blob(struct tracker *tracker, struct call *call, const struct blob *blob);
void tracker_return(struct tracker *tracker, struct file_context *context, struct call *call);
void tracker_fact(struct tracker *tracker, struct file_context *context, const struct record_text *fact);

/* Has all the context's files catch up with the renames. */
void tracker_follow_renames(struct tracker *tracker, struct file_context *context);

/* Adds the calls that a recorder must keep, whatever its filter, for descriptors to be followed. */
void tracker_add_needed_calls(struct call_set *set);

/* The socket half, in tracker_sockets.c. */
struct file *tracker_new_socket(const struct call *call);
struct file *tracker_accept(struct tracker *tracker, const struct call *call);
void tracker_socket_return(struct tracker *tracker, struct file_context *context, const struct call *call);
void tracker_describe(struct file *file, const struct blob *blob);

void tracker_free_addresses(struct tracker *tracker);
