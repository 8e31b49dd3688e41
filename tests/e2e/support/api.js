// The gRPC API through @grpc/grpc-js, which shares no code with loopscope.
'use strict';

const { promisify } = require('node:util');
const grpc = require('@grpc/grpc-js');
const loader = require('@grpc/proto-loader');
const { root } = require('./processes');

function connect(t, address, options = {}) {
  const { file = 'loopscope/v1/service.proto', pick = (all) => all.loopscope.v1.LoopscopeService } = options;
  const { credentials = grpc.credentials.createInsecure() } = options;
  const includeDirs = [`${root}/proto`, __dirname];
  const definition = loader.loadSync(file, { includeDirs, keepCase: true, longs: Number, defaults: true });
  const Service = pick(grpc.loadPackageDefinition(definition));
  const client = new Service(address, credentials, { 'grpc.use_local_subchannel_pool': 1 });
  t.after(() => client.close());
  client.call = (method, request = {}) => promisify(client[method]).call(client, request);
  return client;
}

const apiOf = (t, agent, options) => connect(t, `unix:${agent.dir}/api.sock`, options);

/** Resolves once the stream is live. It then gathers `spans` and `lost`. */
function streamSpans(t, client, request = {}) {
  const call = client.StreamSpans(request);
  t.after(() => call.cancel());
  const stream = { call, spans: [], lost: 0 };
  return new Promise((resolve, reject) => {
    call.on('error', reject).on('data', (response) => {
      stream.spans.push(...response.spans);
      stream.lost += response.lost_spans;
      resolve(stream);
    });
  });
}

module.exports = { connect, apiOf, streamSpans };
