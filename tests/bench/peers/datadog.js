'use strict';

const metrics = require('@datadog/native-metrics');

metrics.start();
setInterval(() => metrics.stats(), 1000).unref();
