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
    assert.deepEqual([...new Set(noticed)], [`file://${file}`]);
  });
  await page.goto(`file://${file}`);
  return page;
}

/** Follows the link whose text matches, in the list of all views, and waits until that view is drawn. */
async function choose(page, hasText) {
  await page.locator('nav.list a', { hasText }).first().click();
  await page.locator('h1:focus').waitFor();
}

/** The card with this heading. */
const cardOf = (page, name) => page.locator('section', { has: page.getByRole('heading', { name }) });

/** The texts of the timeline, and the parts of the page, that reach past their edge. */
async function cutOff(page) {
  await page.waitForSelector('.timeline text');
  return page.$$eval('.timeline text, main :not(.flame *, .bar span, svg *)', (all) =>
    all
      .filter((element) => {
        const { left, right, width } = element.getBoundingClientRect();
        const edge = (element.ownerSVGElement ?? element.ownerDocument.documentElement).getBoundingClientRect();
        return width > 0 && (left < edge.left - 1 || right > edge.right + 1);
      })
      .map((element) => element.textContent),
  );
}

module.exports = { openReport, choose, cardOf, cutOff };
