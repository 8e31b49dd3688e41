'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const YAML = require('yaml');
const { startAgent } = require('./support/agent');
const { until } = require('./support/checks');
const { fillIn } = require('./support/grafana');
const { startBackend } = require('./support/otlp');
const { complete, fixture, newFolder, root } = require('./support/processes');
const { startPyroscope } = require('./support/pyroscope');
const { startPrometheus } = require('./support/prometheus');

const read = (file) => fs.readFileSync(`${root}/${file}`, 'utf8');
const dashboards = ['fleet', 'loop'].map((name) => JSON.parse(read(`dashboards/grafana/${name}.json`)));
const panels = dashboards.flatMap((dashboard) => dashboard.panels);
const targets = panels.flatMap((panel) => panel.targets);
const { rules } = YAML.parse(read('dashboards/prometheus/rules.yml')).groups[0];

/** Tempo reads a string as Go does: between quotes it knows few escapes, and between backticks none. */
function conditionsOf(traceql) {
  return [...traceql.matchAll(/(span|resource)\.([\w.]+)(?: (=~?) (?:"(.*?)"|`(.*?)`))?/g)].map(
    ([, scope, key, operator, quoted, raw]) => {
      assert.doesNotMatch(quoted ?? '', /\\[^abfnrtv\\"]/, traceql);
      const value = quoted ?? raw;
      const holds = (sent) =>
        operator === '=~' ? new RegExp(`^(?:${value})$`).test(sent) : !operator || sent === value;
      return (span) => {
        const sent = (scope === 'span' ? span.attributes : span.resource)[key];
        return sent !== undefined && holds(sent);
      };
    },
  );
}

test('the committed dashboards are what their source generates', async () => {
  const folder = newFolder();
  await complete([process.execPath, `${root}/dashboards/source/generate.js`, folder]);
  for (const name of ['fleet', 'loop'])
    assert.equal(fs.readFileSync(`${folder}/${name}.json`, 'utf8'), read(`dashboards/grafana/${name}.json`));
});

test('each panel has an id, a unit, a description and a way to the traces', () => {
  for (const { id, title, type, description, datasource, fieldConfig } of panels) {
    assert.ok(id > 0 && description.length > 40 && fieldConfig.defaults.unit, title);
    assert.match(datasource.uid, /^\$\{(prometheus|tempo)\}$/);
    if (type !== 'table') assert.match(fieldConfig.defaults.links[0].url, /^\/(explore|d\/loopscope-loop)\?/);
  }
});

test('each alert fires, stays silent, and has its entry in the runbook', async () => {
  const { status, stdout, stderr } = await complete(['promtool', 'test', 'rules', fixture('rules-test.yml')]);
  assert.equal(status, 0, stdout + stderr);
  assert.equal(rules.length, 11);
  for (const { alert, annotations } of rules) {
    assert.ok(fs.readFileSync(fixture('rules-test.yml'), 'utf8').includes(`alertname="${alert}"`), alert);
    assert.equal(annotations.runbook_url, `docs/runbook.md#${alert.toLowerCase()}`);
    assert.ok(read('docs/runbook.md').includes(`\n## ${alert}\n`), alert);
  }
});

test('every query returns data about real faults, and every TraceQL query uses what is sent', async (t) => {
  const backend = await startBackend(t, 'http');
  const pyroscope = await startPyroscope(t);
  const flags = ['--pyroscope-url', pyroscope.url, '--pyroscope-interval', '1s'];
  const agent = await startAgent(t, { env: backend.env, flags });
  const prometheus = await startPrometheus(t, agent);
  const app = await agent.watchObedient('@acme/shop.eu');
  await app.order('route 200');
  await prometheus.holds('loopscope_route_stalls_total > 0');
  for (const order of ['route 200', 'timers 50', 'pool 100', 'collect', 'late 300', 'block 200'])
    await app.order(order);
  app.child.stdin.write('forever\n');
  await prometheus.holds('loopscope_blocked_seconds > 2');

  const values = {
    service: '@acme/shop.eu',
    instance: agent.metrics,
    process: '0',
    loop: 'main',
    __rate_interval: '5m',
    '__field.labels.service_name': '@acme/shop.eu',
    '__field.labels.route': '/orders/:id',
  };
  for (const { title, targets: own } of panels.filter(({ type }) => type !== 'table')) {
    const results = await Promise.all(own.map(({ expr }) => prometheus.query(fillIn(expr, values))));
    assert.ok(
      results.every((samples) => samples.length > 0),
      `a query of "${title}" returns nothing`,
    );
    assert.ok(
      results.flat().some(({ value }) => Number(value[1]) > 0),
      `"${title}" shows only zeros`,
    );
  }
  for (const { query, name } of dashboards
    .flatMap(({ templating }) => templating.list)
    .filter(({ type }) => type === 'query')) {
    const [, selector, label] = fillIn(query, values).match(/^label_values\((.*), (\w+)\)$/);
    assert.equal((await prometheus.query(selector))[0].metric[label], values[name]);
  }

  // An alert returns nothing until it is due, so each of its comparisons is run without its threshold too.
  for (const { expr } of rules) {
    await prometheus.query(expr);
    for (const term of expr
      .replace(' unless ', ' or ')
      .replace(/ and \((.*)\)/, ' or $1')
      .replace(' and ', ' or ')
      .split(' or ')) {
      const measure = term.replace(/ (>|==) [\d.]+$/, '');
      assert.ok(measure !== term && (await prometheus.query(measure)).length > 0, `no data for ${term}`);
    }
  }

  const { parser } = await import('@grafana/lezer-traceql');
  const explored = panels
    .flatMap((panel) => panel.fieldConfig.defaults.links ?? [])
    .flatMap(({ url }) => url.match(/panes=(.*)/)?.[1] ?? [])
    .map((panes) => fillIn(panes, { ...values, tempo: 'tempo', pyroscope: 'pyroscope', __from: '0', __to: '1' }))
    .map((panes) => JSON.parse(decodeURIComponent(panes)).a.queries[0]);
  const profiles = explored.filter((each) => each.profileTypeId);
  assert.equal(profiles.length, 4);
  for (const { profileTypeId, labelSelector } of profiles) {
    const matches = (sample) =>
      profileTypeId === `${sample.__name__}:wall:nanoseconds:wall:nanoseconds` &&
      labelSelector === `{service_name="${sample.service_name}", route="${sample.route}"}`;
    await until(() => pyroscope.samples.some(matches), `a sample that matches ${labelSelector}`);
  }
  const linked = explored.flatMap(({ query }) => query ?? []);
  const queries = [...targets.map((target) => target.query).filter(Boolean), ...linked].map((query) =>
    fillIn(query, values),
  );
  assert.ok(queries.length >= 10);
  for (const query of queries) {
    parser.configure({ strict: true }).parse(query);
    assert.match(query, / with \(most_recent=true\)$/);
    const meets = (span) => conditionsOf(query).every((holds) => holds(span));
    await until(() => backend.spans.some(meets), `a span that matches ${query}`);
  }
});
