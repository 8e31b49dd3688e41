'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { get } = require('./agent');
const { until } = require('./checks');
const { complete, newFolder, root, start } = require('./processes');

/** A real Prometheus, with the shipped configuration pointed at this agent and made quick. */
async function startPrometheus(t, agent) {
  const folder = newFolder();
  fs.cpSync(`${root}/dashboards/prometheus`, folder, { recursive: true });
  const shipped = fs.readFileSync(`${folder}/prometheus.yml`, 'utf8');
  fs.writeFileSync(
    `${folder}/prometheus.yml`,
    shipped.replace('127.0.0.1:9788', agent.metrics).replace(/15s/g, '250ms'),
  );
  const server = start(t, [
    'prometheus',
    `--config.file=${folder}/prometheus.yml`,
    `--storage.tsdb.path=${folder}/data`,
    '--web.listen-address=127.0.0.1:0',
  ]);
  const [, address] = await until(
    () => server.stderr.includes('Server is ready') && server.stderr.match(/msg="Listening on" address=(\S+)/),
    () => `Prometheus:\n${server.stderr}`,
  );

  async function query(promql) {
    const { status, body } = await get(`http://${address}/api/v1/query?query=${encodeURIComponent(promql)}`);
    assert.equal(status, 200, `${promql}: ${body}`);
    return JSON.parse(body).data.result;
  }
  const value = async (promql) => Number((await query(promql))[0]?.value[1]);
  const holds = (promql) => until(async () => (await query(promql)).length > 0, promql);
  /** Waits for scrapes that began after this call. */
  async function scraped(times = 2) {
    const count = 'sum(sum_over_time(up[1h]))';
    await holds(`${count} >= ${((await value(count)) || 0) + times}`);
  }
  await holds('up == 1');
  return { query, value, holds, scraped };
}

async function assertPromtoolClean(text) {
  const { status, stdout, stderr } = await complete(['promtool', 'check', 'metrics'], { input: text });
  assert.deepEqual({ status, output: stdout + stderr }, { status: 0, output: '' });
}

module.exports = { startPrometheus, assertPromtoolClean };
