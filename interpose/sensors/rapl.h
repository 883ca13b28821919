/* The energy of the CPU's packages and their memory, and the process's part in their work. */
#pragma once

#include "gputap/sensors.h"
#include "sensors/poller.h"

#define RAPL_PERIOD_NS 250000000

/* Whether there is anything to poll. Forgets the readings so far, and opens no file. */
enum sensor_state rapl_prepare(void);

/* False if the ring is full. */
bool rapl_define(struct ring_thread *writer, enum sensor_state state);

void rapl_poll(struct poller *unused, struct ring_thread *writer, bool is_last);
