'use strict';

const { test } = require('node:test');
const { nodeCase } = require('./support/processes');
const { assertRoutesUnderLoad, startRouteAgent } = require('./support/routed-load');

for (const framework of ['express4', 'express5', 'fastify', 'fastify_http2', 'koa']) {
  test(`${framework}: under load, work after an await has its route, and none has another's`, async (t) => {
    const agent = await startRouteAgent(t);
    const { port } = await agent.watch(nodeCase('routed/server', framework)).says('port');
    await assertRoutesUnderLoad(t, agent, port, { usesHttp2: framework.endsWith('http2') });
  });
}
