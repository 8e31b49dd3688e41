/* Watches a libuv loop that the program already has. Link with -lloopcore-probe, beside libuv.
 *
 *   uv_loop_init(&loop);
 *   loopcore_probe_attach(&loop, "checkout");
 *   uv_run(&loop, UV_RUN_DEFAULT);
 *   loopcore_probe_detach(&loop);
 *   uv_loop_close(&loop);
 *
 * Call both on the thread that runs the loop, or while no thread does. Either may be called from a callback. Like
 * libuv's own functions, they return 0 or a negative error for uv_strerror. They print nothing, and after an error the
 * loop is as it was. */
#ifndef LOOPCORE_PROBE_H
#define LOOPCORE_PROBE_H

#include <uv.h>

#ifdef __cplusplus
extern "C" {
#endif

/* No agent need be running: the probe connects when one appears. It never keeps the loop alive, and uv_walk does not
 * show its handles.
 *
 * The first loop's `service_name` names the process. NULL means the program's name, and OTEL_SERVICE_NAME overrides
 * both. UV_EEXIST: the loop is watched already. */
__attribute__((visibility("default"))) int loopcore_probe_attach(uv_loop_t* loop, const char* service_name);

/* Takes effect at once, so uv_loop_close can follow. UV_ENOENT: loopcore_probe_attach is not watching this loop. */
__attribute__((visibility("default"))) int loopcore_probe_detach(uv_loop_t* loop);

#ifdef __cplusplus
}
#endif

#endif
