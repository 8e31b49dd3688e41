// Plain libuv. Usage: libuv_workloads echo | ticker | client PORT
// The echo server answers SIGUSR2 with its messages and its CPU time so far.

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uv.h>

enum { kConnections = 16, kMessageSize = 64 };

static unsigned long messages;

static void lend(uv_handle_t* handle, size_t suggested, uv_buf_t* buffer) {
  static char memory[65536];
  (void)handle, (void)suggested;
  *buffer = uv_buf_init(memory, sizeof memory);
}

// Both ends do this, so that each connection has one message going back and forth.
static void send_back(uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer) {
  if (size < 0) exit(0);
  const uv_buf_t reply = uv_buf_init(buffer->base, (unsigned)size);
  if (size > 0 && uv_try_write(stream, &reply, 1) == size) ++messages;
}

static uv_stream_t* new_socket(void) {
  uv_tcp_t* socket = malloc(sizeof *socket);
  uv_tcp_init(uv_default_loop(), socket);
  uv_tcp_nodelay(socket, 1);
  return (uv_stream_t*)socket;
}

static void on_connection(uv_stream_t* server, int status) {
  uv_stream_t* client = new_socket();
  if (status == 0 && uv_accept(server, client) == 0) uv_read_start(client, lend, send_back);
}

static void on_connected(uv_connect_t* request, int status) {
  static char message[kMessageSize];
  const uv_buf_t first = uv_buf_init(message, sizeof message);
  if (status != 0 || uv_try_write(request->handle, &first, 1) < 0) exit(1);
  uv_read_start(request->handle, lend, send_back);
}

static void mark(uv_signal_t* handle, int number) {
  (void)handle, (void)number;
  printf("{\"steps\":%lu,\"cpu\":%f}\n", messages, (double)clock() / CLOCKS_PER_SEC);
}

static void tick(uv_timer_t* timer) { (void)timer; }

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  struct sockaddr_in address;
  uv_ip4_addr("127.0.0.1", argc > 2 ? atoi(argv[2]) : 0, &address);
  uv_connect_t requests[kConnections];
  uv_signal_t marks;
  uv_timer_t timer;
  if (argc > 2) {
    for (int i = 0; i < kConnections; ++i) {
      uv_tcp_connect(&requests[i], (uv_tcp_t*)new_socket(), (struct sockaddr*)&address, on_connected);
    }
  } else if (argc > 1 && strcmp(argv[1], "ticker") == 0) {
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, tick, 100, 100);
  } else {
    uv_stream_t* server = new_socket();
    int size = sizeof address;
    uv_tcp_bind((uv_tcp_t*)server, (struct sockaddr*)&address, 0);
    uv_listen(server, kConnections, on_connection);
    uv_tcp_getsockname((uv_tcp_t*)server, (struct sockaddr*)&address, &size);
    uv_signal_init(uv_default_loop(), &marks);
    uv_signal_start(&marks, mark, SIGUSR2);
    printf("{\"ready\":true,\"port\":%d}\n", ntohs(address.sin_port));
  }
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
