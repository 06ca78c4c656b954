/* Starting and stopping the flight recorder. */
#pragma once

#include "flight/flight.h"
#include "flight/settings.h"

enum start_outcome {
    START_FAILED = -1,
    START_NEW,
    START_ADOPTED, /* it was recording without a daemon, and keeps its settings */
};

/* Starts recording and opens `flight`, holding LOCK_DAEMON. It fails if a daemon is running. After a failure or a stop,
 * flight_close drops the other locks. */
enum start_outcome lifecycle_start(struct flight *flight, struct settings *settings, struct error *error);

/*
 * Ends the daemon, saves a trigger's history if that is still due, wipes the rings and leaves nothing attached.
 * `flight` needs only its locks open. A snapshot that fails is an error, but does not keep the recorder running.
 * It leaves SIGTERM, SIGINT and SIGHUP blocked.
 */
int lifecycle_stop(struct flight *flight, struct error *error);
