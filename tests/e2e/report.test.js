'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { openReport } = require('./support/browser');
const { near, staged, stallsOf } = require('./support/checks');
const { stored, storedWhen } = require('./support/incidents');
const { complete, fixture, loopscope, newFolder, node, nodeCase, root, run } = require('./support/processes');

async function runWithReport(command, options) {
  const file = `${newFolder()}/report.html`;
  return Object.assign(await run(command, { flags: ['--html', file], ...options }), { file });
}

async function show(id, ...source) {
  const file = `${newFolder()}/incident.html`;
  const { status, stderr } = await complete([loopscope, 'show', id, '--html', file, ...source]);
  assert.equal(status, 0, stderr);
  return file;
}

/** Where a shape begins and ends, read off the axis as a reader would. */
async function msOf(page, selector) {
  await page.waitForSelector(selector);
  return page.$eval(selector, (shape) => {
    const [one, two] = [...shape.ownerSVGElement.querySelectorAll('.tick')].map((tick) => ({
      x: Number(tick.getAttribute('x')),
      ms: parseFloat(tick.textContent.replace(',', '')) * (tick.textContent.endsWith('ms') ? 1 : 1000),
    }));
    const { x, width } = shape.getBBox();
    return [x, x + width].map((at) => one.ms + ((at - one.x) / (two.x - one.x)) * (two.ms - one.ms));
  });
}

test('the late timer is drawn from when it was due to when it ran, above the callback that held it up', async (t) => {
  const { file, report, truth } = await staged(
    () => runWithReport([node, `${root}/loopcore/examples/late-timer.js`]),
    (own) => own.reply_at_ms < 98 && own.fired_at_ms < 112,
  );
  const page = await openReport(t, file);
  await page.locator('nav button', { hasText: 'A 100 ms timer' }).first().click();
  assert.match(
    await page.textContent('h1'),
    /^A 100 ms timer fired at 1\d\d ms, .* late, because an? 1\d ms poll callback/,
  );

  const timer = report.late_timers.find((each) => each.delay_seconds === 0.1 && each.callback.function === 'onTimeout');
  const [due, ran] = await msOf(page, 'rect.late');
  near(due, 100, 0.1, 'when it was due');
  near(ran, 100 + timer.lateness_seconds * 1000, 0.1, 'when it ran');
  const [began, ended] = await msOf(page, 'rect[data-tip^="poll callback, 1"], rect[data-tip^="onReply, 1"]');
  near(began, truth.reply_at_ms, 3, 'when the callback began');
  assert.ok(began < due && ended > due && ended <= ran + 0.1);
  assert.match(await page.textContent('.timeline'), /due at 100 ms.*ran at 1\d\d ms/);

  const late = () => page.locator('rect.late').first().boundingBox();
  const atFirst = await late();
  await page.getByLabel('Zoom in').click();
  const zoomed = await late();
  near(zoomed.width / atFirst.width, 2, 0.1, 'the zoom');
  await page.mouse.move(500, zoomed.y);
  await page.mouse.down();
  await page.mouse.move(560, zoomed.y);
  await page.mouse.up();
  near((await late()).x - zoomed.x, 60, 2, 'the drag');
  await page.getByText('Reset').click();
  assert.deepEqual(await late(), atFirst);
});

test('a stall: the verdict first, its timers, its flame graph, in light and dark', async (t) => {
  const { file, report } = await runWithReport(nodeCase('faults', 'hurts_timers'));
  const [stall] = stallsOf(report);
  const colours = [];
  for (const colorScheme of ['light', 'dark']) {
    const page = await openReport(t, file, { colorScheme });
    assert.equal(await page.textContent('h1'), stall.summary);
    assert.ok((await page.locator('h1').boundingBox()).y < (await page.locator('section').first().boundingBox()).y);
    near((await msOf(page, 'rect.alarm'))[1], stall.duration_seconds * 1000, 1, 'its end');
    assert.ok((await page.locator('rect.late').count()) > 0);
    assert.match(await page.textContent('.timeline'), /timersup to \d/);
    const culprit = page.locator('.flame .culprit').first();
    assert.ok(
      (await culprit.textContent()).startsWith(`${stall.culprit.function} ${path.basename(stall.culprit.file)}:`),
    );
    await culprit.click();
    assert.equal((await culprit.boundingBox()).width, (await page.locator('.flame').boundingBox()).width);
    colours.push(await page.$eval('body', (body) => globalThis.getComputedStyle(body).backgroundColor));
  }
  assert.notEqual(...colours);
});

test('hostile names stay text, in a stall that has not ended', async (t) => {
  const agent = await startAgent(t);
  const name = `</script><img src=x onerror=alert(1)><!--"'`;
  const code = `const { ${JSON.stringify(name)}: slow } = { ${JSON.stringify(name)}() { for (;;); } };
    setTimeout(slow, 20);`;
  const script = `${newFolder()}/</noscript><svg onload=alert(2)>.js`;
  fs.mkdirSync(path.dirname(script));
  fs.writeFileSync(script, code);
  agent.watch([node, script], { env: { OTEL_SERVICE_NAME: name } });
  const { id } = await storedWhen(agent, ({ culprit }) => culprit);
  const file = await show(id, '--dir', agent.dir);
  const page = await openReport(t, file);
  assert.ok((await page.title()).startsWith(name));
  assert.ok((await page.textContent('.flame .culprit')).startsWith(name));
  await page.hover('.flame .culprit');
  assert.ok((await page.textContent('.tip')).includes('</noscript><svg onload=alert(2)>.js'));
  near((await msOf(page, 'rect[data-tip^="timers callback"]'))[1], (await msOf(page, 'rect.alarm'))[1], 2, 'its end');
  assert.equal(await page.locator('img, [onload], [onerror]').count(), 0);

  const withoutScripts = await openReport(t, file, { javaScriptEnabled: false });
  assert.match(await withoutScripts.locator('pre').textContent(), /^The loop was blocked in timers .*<\/script><img/);
  assert.equal(await withoutScripts.locator('img, svg').count(), 0);
});

test('every incident of the first store format has a report, and so has a run with no loop', async (t) => {
  const folder = newFolder();
  fs.copyFileSync(fixture('store-format-1/incidents.db'), `${folder}/incidents.db`);
  for (const { id, summary } of await stored('--state-dir', folder)) {
    const page = await openReport(t, await show(id, '--state-dir', folder));
    assert.equal(await page.textContent('h1'), summary);
    await page.waitForSelector('rect.alarm');
  }
  const empty = await openReport(t, (await runWithReport(['true'])).file);
  assert.equal(await empty.textContent('h1'), 'No event loop was seen.');
});

test('a profile is a flame graph', async (t) => {
  const agent = await startAgent(t);
  await agent.watch(nodeCase('saturated')).says('ready');
  const file = `${newFolder()}/flame.html`;
  const { stdout } = await complete([
    loopscope,
    'profile',
    '--dir',
    agent.dir,
    '--for',
    '1s',
    '--json',
    '--html',
    file,
  ]);
  const [profile] = JSON.parse(stdout).profiles;
  const page = await openReport(t, file);
  assert.equal(await page.textContent('h1'), profile.summary);
  const inRank = profile.stacks.filter(({ frames }) => frames[0].function === 'rank');
  const width = async (locator) => (await locator.boundingBox()).width;
  near(
    (await width(page.locator('.flame button', { hasText: /^rank / }))) / (await width(page.locator('.flame'))),
    inRank.reduce((sum, { seconds }) => sum + seconds, 0) / profile.seconds,
    0.01,
  );
});
