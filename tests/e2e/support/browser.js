// Headless Chromium, from PATH.
'use strict';

const assert = require('node:assert/strict');
const { execSync } = require('node:child_process');
const { after } = require('node:test');
const { chromium } = require('playwright-core');

let browser;
after(async () => (await browser)?.close());

/** The test fails if the page logs, throws, opens a dialog or asks for anything but itself. */
async function openReport(t, file, options) {
  browser ??= chromium.launch({ executablePath: execSync('command -v chromium', { encoding: 'utf8' }).trim() });
  const page = await (await browser).newPage({ viewport: { width: 1100, height: 900 }, ...options });
  const noticed = [];
  page.on('console', (message) => noticed.push(message.text()));
  page.on('pageerror', (error) => noticed.push(error.stack));
  page.on('dialog', (dialog) => (noticed.push(dialog.message()), dialog.dismiss()));
  page.on('request', (request) => noticed.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(noticed, [`file://${file}`]);
  });
  await page.goto(`file://${file}`);
  return page;
}

module.exports = { openReport };
