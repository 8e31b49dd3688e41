// What people run together to learn a part of what loopscope tells them.
'use strict';

require('./prom-client');
require('./sentry');
require('./profiler');
