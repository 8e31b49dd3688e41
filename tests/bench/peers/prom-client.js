'use strict';

const { collectDefaultMetrics, register } = require('prom-client');

collectDefaultMetrics();
setInterval(() => register.metrics(), 1000).unref();
