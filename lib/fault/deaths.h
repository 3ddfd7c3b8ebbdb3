/* How ranks that wait for nobody in particular learn of a kill. Each keeps an idle connection to
 * the next member of each of its communicators, and tells all peers if that one is killed. So no
 * rank is a hub, and of several that die, one has a living watcher. A small communicator also
 * watches all members on other hosts, since nothing else proves their end. */
#pragma once

#include "comm/comm.h"

tutti_status tt_deaths_listen(tt_context *context, tt_error *error);
/* For a communicator that has just been given its members: it hears of their deaths from now on. */
void tt_deaths_join(tutti_comm *comm);
void tt_deaths_leave(tutti_comm *comm);
/* May wait a moment for members that no sibling watches yet. */
void tt_deaths_watch(tutti_comm *comm);
