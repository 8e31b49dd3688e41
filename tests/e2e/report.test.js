'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { cardOf, choose, cutOff, openReport } = require('./support/browser');
const { near, staged, stallsOf } = require('./support/checks');
const { lineOf, stored, storedWhen } = require('./support/incidents');
const { complete, fixture, loopscope, newFolder, node, nodeCase, root, run } = require('./support/processes');

async function runWithReport(command, flags = []) {
  const file = `${newFolder()}/report.html`;
  return Object.assign(await run(command, { flags: ['--html', file, ...flags] }), { file });
}

/** A run that several tests look at. */
function shared(make) {
  let made;
  return () => (made ??= make());
}

const lateTimer = shared(() =>
  staged(
    () => runWithReport([node, `${root}/loopcore/examples/late-timer.js`]),
    (own) => own.reply_at_ms < 98 && own.fired_at_ms < 112,
  ),
);
const shop = shared(() => runWithReport(nodeCase('findings', 'shop')));
const tangled = shared(() => {
  const folder = `${newFolder()}/app/(shop)/[id]`;
  for (const file of ['findings.js', 'workload.js']) fs.cpSync(fixture(file), `${folder}/${file}`);
  return staged(
    async () => {
      const store = ['--state-dir', newFolder()];
      return Object.assign(await runWithReport([node, `${folder}/findings.js`, 'tangled'], store), { store });
    },
    (own) => own.gap_ms < 20,
  );
});

const stallsBy = (report, name) => stallsOf(report).filter(({ culprit }) => culprit?.function === name);
const tipsOf = (page, selector) => page.$$eval(selector, (all) => all.map((shape) => shape.dataset.tip));
const phone = { viewport: { width: 390, height: 800 }, hasTouch: true };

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
  const { file, report, truth } = await lateTimer();
  const page = await openReport(t, file);
  await choose(page, /A 100 ms timer .* poll callback/);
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
  await page.getByText('Reset').first().click();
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

test("a script's own work at its top level is a finding, and not mere start-up", async (t) => {
  const { file, stderr } = await runWithReport(nodeCase('findings', 'migrates'));
  const page = await openReport(t, file);
  const line = lineOf(fixture('findings.js'), "execSync('sleep");
  assert.match(await page.textContent('.context .badge'), /^stall/);
  assert.equal(await page.textContent('h1.alarm code'), `migrate (${fixture('findings.js')}:${line})`);
  assert.ok((await msOf(page, 'rect.alarm'))[1] >= 400);
  assert.match(await page.textContent('nav.bar'), /^1 findingmigrate/);
  assert.doesNotMatch(await page.textContent('main'), /no stall|This is normal/);
  assert.match(stderr, /^Stalls: 1\..*\n.*migrate \(/m);
  assert.doesNotMatch(stderr, /This is normal/);
});

test('stalls are grouped by culprit, with their count, their total and the timers that they made late', async (t) => {
  const { file, report, stderr } = await shop();
  const page = await openReport(t, file);
  await choose(page, 'priceCart');
  const total = stallsBy(report, 'priceCart').reduce((sum, stall) => sum + stall.duration_seconds, 0);
  const repeats = await page.textContent('.repeats');
  near(Number(repeats.match(/^It happened 8 times, for ([\d.]+) s in all\.$/)?.[1]), total, 0.006, repeats);
  assert.equal(await cardOf(page, 'Each time').locator('li', { hasText: 'GET /cart/' }).count(), 8);
  const timers = await cardOf(page, 'Timers that it made late').textContent();
  assert.match(timers, /heartbeat \(.*\), a 50 ms timer, was late \d+ times/);

  // A timer that a stall held up is not told again under the callback's name.
  const listed = await page.locator('nav.list a').allTextContents();
  assert.deepEqual(listed.filter((text) => /priceCart|renderInvoice|showInvoice/.test(text)).length, 2, `${listed}`);
  assert.doesNotMatch(`${listed}`, /because an? \d{3} ms poll callback/);
  await choose(page, 'whole run');
  await page.waitForSelector('rect.alarm');
  const drawn = await tipsOf(page, 'rect.alarm');
  assert.deepEqual(
    ['priceCart', 'renderInvoice'].map((name) => drawn.filter((tip) => tip.includes(`by ${name}`)).length),
    [8, 2],
  );

  assert.match(
    stderr,
    /priceCart .*\n +It happened 8 times, for .* in all\.\n( {4}.*\n)+? +heartbeat .* was late \d+ times/,
  );
  assert.match(stderr, /renderInvoice .*\n +It happened 2 times/);
  assert.doesNotMatch(stderr, /because an? \d{3} ms poll callback/);
});

test("Node's own timers, and a long timer that is a little late, are no findings", async (t) => {
  const { file, report, stderr } = await staged(
    () => runWithReport(nodeCase('findings', 'nearly_on_time')),
    (own) => own.late_ms > 3 && own.late_ms < 18,
  );
  const isLate = (text) => report.late_timers.some(({ callback }) => JSON.stringify(callback)?.includes(text));
  assert.ok(isLate('refreshToken') && isLate('node:child_process'), 'both are in the JSON');
  const page = await openReport(t, file);
  assert.doesNotMatch(await page.textContent('nav.list'), /A (1 s|300 ms) timer/);
  assert.doesNotMatch(await page.textContent('nav.bar'), /refreshToken/);
  assert.doesNotMatch(stderr, /a (1 s|300 ms) timer/);
});

test("a server's callbacks are named after their handlers, and not after its middleware", async (t) => {
  const page = await openReport(t, (await shop()).file);
  await choose(page, 'whole run');
  await page.waitForSelector('rect.phase-poll');
  const long = (await tipsOf(page, 'rect.phase-poll')).filter((tip) => /, \d{3} ms\n.*findings\.js/.test(tip));
  const names = long.map((tip) => tip.split(',')[0]);
  assert.deepEqual(
    ['priceCart', 'showInvoice'].map((name) => names.filter((each) => each === name).length),
    [8, 2],
    `${names}`,
  );
});

test("each blocker's share, the routes, the thread pool and the heap are shown", async (t) => {
  const { file, report, stderr } = await shop();
  const page = await openReport(t, file);
  await choose(page, 'renderInvoice');
  const [{ blame }] = stallsBy(report, 'renderInvoice');
  const rows = await cardOf(page, 'Blockers').locator('li').allTextContents();
  for (const [i, name] of ['renderInvoice', 'loadOrders'].entries()) {
    assert.match(rows[i], new RegExp(`^\\d+%, \\d+ ms${name} .*in Atomics.wait, for GET /invoice/`));
    near(parseInt(rows[i]), blame[i].share * 100, 0.51, name);
  }
  assert.match(stderr, /\d+% +\d+ ms +blocking_call +loadOrders /);

  await choose(page, 'whole run');
  const routes = await cardOf(page, 'Heaviest routes').textContent();
  for (const route of ['GET /cart/:id', 'GET /invoice/:id']) assert.ok(routes.includes(route), routes);
  assert.match(await cardOf(page, 'Thread pool').textContent(), /Threads4.*crypto\.pbkdf2/);
  assert.match(await cardOf(page, 'Heap').textContent(), /[\d.]+ MiB (more )?in use[\d,]+ MiB allowed/);
});

test('the top of the page names the other findings, and the URL keeps the one that was chosen', async (t) => {
  const page = await openReport(t, (await shop()).file);
  const bar = page.locator('nav.bar');
  assert.ok((await bar.boundingBox()).y < (await page.locator('h1').boundingBox()).y);
  assert.match(await bar.textContent(), /^\d+ findings/);
  const opensOn = (name) => page.locator('h1', { hasText: name }).waitFor();
  const first = await page.textContent('h1 code');
  const other = first.startsWith('priceCart') ? 'renderInvoice' : 'priceCart';
  await bar.getByText(other).click();
  await opensOn(other);
  await page.reload();
  await opensOn(other);
  await cardOf(page, 'Each time').getByRole('link').first().click();
  await page.waitForURL(/#\w+\/[23]$/);
  await page.goBack();
  await page.goBack();
  await opensOn(first);
  await page.goto(`${page.url()}#no-such-finding`);
  await opensOn(first);
});

test('after a stall, the timeline shows the next one, and hatches what it did not record', async (t) => {
  const { file, report, store, truth } = await tangled();
  const page = await openReport(t, file);
  await choose(page, 'scoreLeaf');
  const [, end] = await msOf(page, 'rect.alarm');
  for (const next of ['rect.alarm.aside', 'rect[data-tip^="saveAll"]'])
    near((await msOf(page, next))[0], end, truth.gap_ms + 2, `the start of ${next}`);

  // The same stall alone, as the store has it.
  const alone = await openReport(t, await show(stallsBy(report, 'scoreLeaf')[0].id, ...store));
  const [unrecorded] = await msOf(alone, 'rect.unrecorded >> nth=-1');
  assert.ok(unrecorded > end + truth.gap_ms && unrecorded < end + 41, `${unrecorded} against ${end}`);
  const [began, seenUntil] = await msOf(alone, 'rect.phase-poll >> nth=-1');
  near(began, end, truth.gap_ms + 2, 'the start of the work that had begun');
  near(seenUntil, unrecorded, 1, 'its end');
});

test('the flame graph agrees with the verdict, however many different stacks there are', async (t) => {
  const { file, report } = await tangled();
  const [stall] = stallsBy(report, 'scoreLeaf');
  assert.equal(stall.stacks.length, 48, 'as many as are kept');
  const page = await openReport(t, file);
  await choose(page, 'scoreLeaf');
  const widths = await page.$$eval('.flame .culprit', (all) => all.map((frame) => parseFloat(frame.style.width)));
  near(
    widths.reduce((sum, width) => sum + width),
    stall.blame[0].share * 100,
    1,
    "the culprit's width",
  );
});

test('a path with brackets keeps its highlight', async (t) => {
  const page = await openReport(t, (await tangled()).file);
  await choose(page, 'scoreLeaf');
  assert.match(await page.textContent('h1 code'), /^scoreLeaf \(\/.*\/app\/\(shop\)\/\[id\]\/findings\.js:\d+\)$/);
});

test('the flame graph has a search and a reset, and keeps the focus when it zooms', async (t) => {
  const page = await openReport(t, (await shop()).file);
  await choose(page, 'renderInvoice');
  const frame = page.locator('.flame button', { hasText: /^loadOrders / });
  const width = async () => (await frame.boundingBox()).width;
  const [atFirst, whole] = [await width(), (await page.locator('.flame').boundingBox()).width];

  await page.getByLabel('Search the flame graph').fill('LOADORD');
  assert.deepEqual(await page.locator('.flame .match b').allTextContents(), ['loadOrders']);
  near(Number((await page.textContent('.found')).match(/(\d+)%/)[1]), (atFirst / whole) * 100, 0.6, 'their share');

  const focused = () => page.textContent('.flame :focus b');
  await page.getByLabel('Reset the flame graph').press('Tab');
  for (let left = 100; left > 0 && (await focused()) !== 'renderInvoice'; left--)
    await page.keyboard.press('ArrowDown');
  await page.keyboard.press('ArrowRight');
  await page.keyboard.press('Enter');
  assert.deepEqual([await focused(), await width()], ['loadOrders', whole]);
  await page.locator('.tip', { hasText: 'loadOrders' }).waitFor();

  await page.getByLabel('Reset the flame graph').click();
  assert.deepEqual([await width(), await page.locator('.flame .match').count()], [atFirst, 0]);

  const inExpress = page.locator('.flame button', { hasText: /^trim_prefix / });
  assert.equal(await inExpress.count(), 0, "the framework's frames are folded");
  await page.getByText('All frames').click();
  assert.ok((await inExpress.count()) > 0);
});

test('a tooltip comes with a tap or a key, and goes when the page scrolls', async (t) => {
  const page = await openReport(t, (await shop()).file, phone);
  const tip = page.locator('.tip');
  await page.locator('rect.alarm').first().scrollIntoViewIfNeeded();
  await page.locator('rect.alarm').first().tap();
  await tip.filter({ hasText: /^loop blocked for .* by / }).waitFor();
  await page.evaluate(() => globalThis.scrollBy(0, 100));
  await tip.waitFor({ state: 'hidden' });

  await page.locator('.timeline').focus();
  await page.keyboard.press('ArrowUp');
  await tip.waitFor();
  assert.equal(await tip.textContent(), await page.getAttribute('.timeline .selected', 'data-tip'));
  await page.keyboard.press('Escape');
  await tip.waitFor({ state: 'hidden' });
});

test('nothing is cut off at 390 pixels, and a late timer is not red', async (t) => {
  const timer = await openReport(t, (await lateTimer()).file, phone);
  await choose(timer, /A 100 ms timer .* poll callback/);
  assert.deepEqual(await cutOff(timer), []);
  assert.match(await timer.textContent('.timeline'), /\d ms late/);
  const colourOf = (page) => page.$eval('.context .badge', (it) => globalThis.getComputedStyle(it).backgroundColor);

  const page = await openReport(t, (await shop()).file, phone);
  assert.notEqual(await colourOf(timer), await colourOf(page));
  for (const view of ['renderInvoice', 'whole run']) {
    await choose(page, view);
    assert.deepEqual(await cutOff(page), []);
    assert.match(await page.textContent('.timeline'), /Queue depths/);
  }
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
