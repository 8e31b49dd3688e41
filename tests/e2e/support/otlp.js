// A trace backend that reads what it is sent with OpenTelemetry's own decoders, and answers as it is told.
'use strict';

const { once } = require('node:events');
const http = require('node:http');
const https = require('node:https');
const { promisify } = require('node:util');
const zlib = require('node:zlib');
const grpc = require('@grpc/grpc-js');
const { opentelemetry } = require('@opentelemetry/otlp-transformer/build/src/generated/root');
const { until } = require('./checks');

const { ExportTraceServiceRequest: Request, ExportTraceServiceResponse: Response } =
  opentelemetry.proto.collector.trace.v1;

const attributesOf = ({ attributes = [] }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

function spansIn(bytes) {
  const { resourceSpans } = Request.toObject(Request.decode(bytes), { longs: Number });
  return resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({
        ...span,
        traceId: span.traceId.toString('hex'),
        id: span.spanId.toString('hex'),
        parent: span.parentSpanId?.toString('hex'),
        resource: attributesOf(resource),
        attributes: attributesOf(span),
      })),
  );
}

/** google.rpc.Status, holding a RetryInfo of whole seconds. */
function retryInfo(seconds) {
  const field = (number, bytes) => Buffer.from([(number << 3) | 2, bytes.length, ...bytes]);
  const type = field(1, Buffer.from('type.googleapis.com/google.rpc.RetryInfo'));
  return field(3, Buffer.concat([type, field(2, field(1, [8, seconds]))]));
}

/**
 * `replies` are used up one per request, and then it accepts. Each is { status, retryAfter }, { rejected } or { hang }.
 * With `tls`, it also demands the client's certificate.
 */
async function startBackend(t, protocol, { replies = [], tls } = {}) {
  const backend = { requests: [], spans: [], replies };
  backend.span = (holds) =>
    until(
      () => backend.spans.find(holds),
      () => `${holds} in ${backend.spans.map(({ name }) => name)}`,
    );

  function receive(bytes, headers, path) {
    const reply = backend.replies.shift() ?? {};
    const spans = spansIn(bytes);
    backend.requests.push({ at: performance.now(), headers, path, spans });
    if (!reply.status && !reply.hang) backend.spans.push(...spans);
    return { ...reply, body: Response.encode({ partialSuccess: { rejectedSpans: reply.rejected ?? 0 } }).finish() };
  }

  let port;
  if (protocol === 'grpc') {
    const server = new grpc.Server();
    const same = (bytes) => bytes;
    const path = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
    server.register(
      path,
      (call, answer) => {
        const { status, retryAfter, hang, body } = receive(call.request, call.metadata.getMap());
        const metadata = new grpc.Metadata();
        if (retryAfter) metadata.set('grpc-status-details-bin', retryInfo(retryAfter));
        if (!hang)
          answer(status ? { code: grpc.status[status], details: 'SECRET echoed', metadata } : null, Buffer.from(body));
      },
      same,
      same,
      'unary',
    );
    const credentials = tls
      ? grpc.ServerCredentials.createSsl(
          tls.client.cert,
          [{ private_key: tls.server.key, cert_chain: tls.server.cert }],
          true,
        )
      : grpc.ServerCredentials.createInsecure();
    port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', credentials);
    t.after(() => server.forceShutdown());
  } else {
    const serve = async (request, response) => {
      const chunks = await request.toArray();
      const sent = Buffer.concat(chunks);
      const bytes = request.headers['content-encoding'] === 'gzip' ? zlib.gunzipSync(sent) : sent;
      const { status = 200, retryAfter, hang, body } = receive(bytes, request.headers, request.url);
      if (!hang)
        response
          .writeHead(status, retryAfter && { 'retry-after': retryAfter })
          .end(status === 200 ? body : 'SECRET echoed');
    };
    const server = tls
      ? https.createServer({ ...tls.server, ca: tls.client.cert, requestCert: true }, serve)
      : http.createServer(serve);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    ({ port } = server.address());
    t.after(() => server.close().closeAllConnections());
  }
  backend.url = `${tls ? 'https' : 'http'}://127.0.0.1:${port}`;
  backend.env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: backend.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol === 'grpc' ? 'grpc' : '',
  };
  return backend;
}

module.exports = { startBackend };
