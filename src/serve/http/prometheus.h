/* The server's metrics in Prometheus's text format. Safe on any thread. */
#ifndef SG_SERVE_HTTP_PROMETHEUS_H
#define SG_SERVE_HTTP_PROMETHEUS_H

#include "serve/server.h"

void prometheus_write(const server *s, sg_text *out);

#endif
