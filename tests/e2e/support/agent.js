'use strict';

const assert = require('node:assert/strict');
const http = require('node:http');
const { until } = require('./checks');
const { loopscope, newFolder, nodeCase, start } = require('./processes');

function get(url) {
  return new Promise((resolve, reject) => {
    http
      .get(url, { agent: false }, (response) => {
        let body = '';
        response.setEncoding('utf8').on('data', (text) => {
          body += text;
        });
        response.on('end', () => resolve({ status: response.statusCode, body }));
      })
      .on('error', reject);
  });
}

class Scrape {
  constructor(text) {
    this.text = text;
    this.series = [...text.matchAll(/^loopscope_(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
      name,
      labels: Object.fromEntries([...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map((pair) => pair.slice(1))),
      value: Number(value),
    }));
  }

  all(name, labels = {}) {
    const wanted = Object.entries(labels);
    return this.series.filter((each) => each.name === name && wanted.every(([key, is]) => each.labels[key] === is));
  }

  /** The value of the one such series, or undefined. */
  one(name, labels) {
    const found = this.all(name, labels);
    assert.ok(found.length <= 1, `${found.length} series match ${name}`);
    return found[0]?.value;
  }

  sum(name, labels) {
    return this.all(name, labels).reduce((sum, { value }) => sum + value, 0);
  }
}

class Agent {
  constructor(
    t,
    { dir = newFolder(), flags = [], env, metrics = '127.0.0.1:0', launch = (...words) => [loopscope, ...words] } = {},
  ) {
    Object.assign(this, { t, dir, flags, env, metrics, launch });
  }

  /** Again after a stop, it has the same folder and port. */
  async start() {
    const command = this.launch('agent', '--dir', this.dir, '--metrics-addr', this.metrics, ...this.flags);
    this.process = start(this.t, command, { env: { XDG_STATE_HOME: this.dir, ...this.env } });
    const [line] = await this.logs(/.*msg="agent ready".*\n/);
    this.urls = line.match(/metrics=(\S+)/)[1].split(',');
    this.metrics = this.urls.map((url) => new URL(url).host).join(',');
    this.grpcAddress = line.match(/grpc=(\S+)/)?.[1];
    return this;
  }

  logs(pattern) {
    return until(
      () => this.process.stderr.match(pattern),
      () => `${pattern} in:\n${this.process.stderr}`,
    );
  }

  async scrape(url = this.urls[0]) {
    const { status, body } = await get(url);
    assert.equal(status, 200);
    return new Scrape(body);
  }

  /** The first scrape of which `holds` is true. */
  scrapeWhen(holds) {
    let last;
    return until(
      async () => holds((last = await this.scrape())) && last,
      () => `${holds} in:\n${last.text.replace(/^(#|.*_bucket).*\n/gm, '')}`,
    );
  }

  /** `loopscope exec`. */
  watch(command, { env, ...options } = {}) {
    return start(this.t, [loopscope, 'exec', '--dir', this.dir, '--', ...command], { env, ...options });
  }

  async watchObedient(service = 'obedient') {
    const app = this.watch(nodeCase('lifecycle', 'obedient'), { env: { OTEL_SERVICE_NAME: service } });
    await app.says('ready');
    return app;
  }

  /** Returns once the stream is live. */
  async tail(...flags) {
    const tail = start(this.t, [loopscope, 'tail', '--dir', this.dir, ...flags]);
    await until(
      () => tail.stderr.includes('streaming'),
      () => `the stream: ${tail.stderr}`,
    );
    return tail;
  }
}

const startAgent = (t, options) => new Agent(t, options).start();

module.exports = { Agent, Scrape, startAgent, get };
