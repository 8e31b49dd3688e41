'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { newFolder } = require('./processes');

/** A self-signed certificate for 127.0.0.1, which is its own authority. */
function newIdentity() {
  const folder = newFolder();
  const [keyFile, certFile] = [`${folder}/key.pem`, `${folder}/cert.pem`];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test';
  const names = ['-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost'];
  execFileSync('openssl', [...request.split(' '), ...names, '-keyout', keyFile, '-out', certFile], { stdio: 'pipe' });
  return { keyFile, certFile, key: fs.readFileSync(keyFile), cert: fs.readFileSync(certFile) };
}

module.exports = { newIdentity };
