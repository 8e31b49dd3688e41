module.exports = { experimental: { serverSourceMaps: true, cpus: 1 } };
