// Stalls outside JavaScript, while Node decodes a large message, so that the agent needs Node's own symbols.
'use strict';

const { port1, port2 } = new MessageChannel();
port2.on('message', () => {});
process.on('SIGUSR2', () => port1.postMessage(Array.from({ length: 3e5 }, (_, i) => ({ id: `key${i}` }))));
console.log('{"ready":true}');
