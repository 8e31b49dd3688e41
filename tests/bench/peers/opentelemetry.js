'use strict';

const { RuntimeNodeInstrumentation } = require('@opentelemetry/instrumentation-runtime-node');
const { MeterProvider, MetricReader } = require('@opentelemetry/sdk-metrics');

class ReadInPlace extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

const reader = new ReadInPlace();
const instrumentation = new RuntimeNodeInstrumentation();
instrumentation.setMeterProvider(new MeterProvider({ readers: [reader] }));
instrumentation.enable();
setInterval(() => reader.collect(), 1000).unref();
