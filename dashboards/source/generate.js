// Writes the dashboards' JSON. Usage: node dashboards/source/generate.js [FOLDER]
'use strict';

const fs = require('node:fs');

const folder = process.argv[2] ?? `${__dirname}/../grafana`;
for (const [name, builder] of Object.entries({ fleet: require('./fleet'), loop: require('./loop') })) {
  const dashboard = builder.build();
  // The SDK gives panels no ids, and links to a panel need one.
  dashboard.panels?.forEach((panel, index) => (panel.id = index + 1));
  fs.writeFileSync(`${folder}/${name}.json`, `${JSON.stringify(dashboard, null, 2)}\n`);
}
