// Browser tests of the HTML reports in the current directory, which tests/cli/browser.bats generates.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { waitUntilRendered, launchBrowser, openPage } from "./browser.mjs";

const browser = await launchBrowser();
after(() => browser.close());

function definePageTest(title, name, options, runAssertions) {
  test(`${name}: ${title}`, async () => {
    const { page, errors } = await openPage(browser, `${name}.html`, options);
    await assertAllPanelsRendered(page);
    await runAssertions(page);
    assert.deepEqual(errors, []);
    await page.close();
  });
}

async function assertAllPanelsRendered(page) {
  const { panelCount, charts, overflow } = await page.evaluate(() => ({
    panelCount: [...document.querySelectorAll("figure script")].flatMap(
      (script) => JSON.parse(script.text).panels
    ).length,
    charts: [...document.querySelectorAll(".chart svg")].map((svg) => svg.outerHTML),
    overflow: document.documentElement.scrollWidth - innerWidth,
  }));
  assert.ok(panelCount > 0);
  assert.equal(charts.length, panelCount);
  for (const svg of charts) {
    assert.match(svg, /<path[^]*<text|<text[^]*<path/);
    assert.doesNotMatch(svg, /NaN|undefined|Infinity/);
  }
  assert.ok(overflow <= 0);
}

const findChart = (page, title) =>
  page.locator("figure", { has: page.getByText(title, { exact: true }) });
const getSvgText = async (locator) =>
  (await locator.locator("svg text").allTextContents()).join("\n");
const readPoints = (name) =>
  readFileSync(`${name}.jsonl`, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ type }) => type === "point");

function readColumnValues(table, title) {
  return table.evaluate((element, columnTitle) => {
    const { cellIndex } = [...element.tHead.rows[0].cells].find(
      (cell) => cell.textContent === columnTitle
    );
    return [...element.tBodies[0].rows].map((row) =>
      Number(row.cells[cellIndex].dataset.value ?? 0)
    );
  }, title);
}

function assertClose(actual, expected) {
  assert.equal(actual.length, expected.length);
  actual.forEach((value, i) =>
    assert.ok(Math.abs(value - expected[i]) <= 1e-9 * value, `${value} is not ${expected[i]}`)
  );
}

const compareAscending = (a, b) => a - b;

definePageTest(
  "charts and the table match the records, and the table sorts",
  "routes",
  {},
  async (page) => {
    const throughputs = readPoints("routes").map((point) => point.bytes_per_s ?? 0);
    for (const title of ["Speed by size", "Speed by threads"]) {
      const plotted = await findChart(page, title)
        .locator(".chart")
        .evaluateAll((charts) =>
          charts
            .flatMap((chart) => echarts.getInstanceByDom(chart).getOption().series)
            .filter(({ type }) => type === "line" || type === "bar")
            .flatMap(({ data = [] }) => data.map(({ value }) => Number(value[1]) || 0))
        );
      assertClose(plotted.sort(compareAscending), [...throughputs].sort(compareAscending));
      assert.match(
        await getSvgText(findChart(page, title)),
        /^(?=[^]*failed)(?=[^]*skipped)(?=[^]*ceiling 7.34 GiB\/s)/
      );
    }
    assert.equal(await findChart(page, "Speed by threads").locator(".chart").count(), 8);
    assert.match(await getSvgText(findChart(page, "Speed by size")), /256 KiB\n1 MiB\n4 MiB/);

    const table = page.locator("table").first();
    assertClose(await readColumnValues(table, "speed"), throughputs);
    await table.getByRole("button", { name: "speed" }).press("Enter");
    assertClose(
      await readColumnValues(table, "speed"),
      [...throughputs].sort(compareAscending).reverse()
    );
    await table.getByRole("button", { name: "speed" }).click();
    assertClose(await readColumnValues(table, "speed"), [...throughputs].sort(compareAscending));
  }
);

definePageTest(
  "a narrow viewport shows the data path, its bottleneck and the matrix",
  "check",
  { viewport: { width: 360, height: 740 } },
  async (page) => {
    assert.match(await page.locator("h1").textContent(), /n3: network at 26%/);
    assert.match(
      await getSvgText(findChart(page, "Speed of each hop")),
      /2.00 GiB\/s[^]*Network[^]*GPU/
    );
    await page.setViewportSize({ width: 1200, height: 900 });
    await page.getByText("2.00 GiB/s, 27% of 7.34 GiB/s ◀ slowest").waitFor();
    await waitUntilRendered(page);
    const cells = await getSvgText(findChart(page, "Pair by pair"));
    assert.equal(cells.match(/^5.59 GiB\/s$/gm).length, 14);
  }
);

definePageTest(
  "the theme follows the system, switches, and is light in print",
  "one",
  { colorScheme: "dark" },
  async (page) => {
    const getBackgroundColor = () =>
      page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const usesDarkThemeColors = async () =>
      (await page.locator(".chart").first().innerHTML()).includes("#a0aab8");
    assert.equal(await getBackgroundColor(), "rgb(23, 28, 36)");
    assert.ok(await usesDarkThemeColors());
    await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
    assert.ok(!(await usesDarkThemeColors()));
    await page.evaluate(() => dispatchEvent(new Event("afterprint")));
    await page.getByRole("button", { name: "Light / dark" }).click();
    assert.equal(await getBackgroundColor(), "rgb(255, 255, 255)");
    assert.ok(!(await usesDarkThemeColors()));
  }
);

definePageTest(
  "untrusted text is escaped, also in a tooltip opened with the keyboard",
  "hostile",
  {},
  async (page) => {
    assert.match(await page.locator("h1").textContent(), /<\/script><img src=x .*&amp; \\x0a\\x1b/);
    const chart = page.locator(".chart").first();
    await chart.press("ArrowRight");
    await chart
      .locator("div", { hasText: /nic =1<\/script><img.*1 MiB\/s/ })
      .last()
      .waitFor();
    assert.equal(await page.locator("img").count(), 0);
  }
);

definePageTest("a trace zooms from bins to individual operations", "trace", {}, async (page) => {
  const panel = findChart(page, "Offset against time").locator(".panel");
  const [chart, status] = [panel.locator(".chart"), panel.locator("output")];
  const countVisibleOperations = async () => parseInt(await status.textContent());
  assert.equal(await status.textContent(), "20000 operations in view, in bins");
  await chart.press("+");
  const zoomedCount = await countVisibleOperations();
  assert.ok(zoomedCount < 20000 && zoomedCount > 0);
  for (let i = 0; i < 3; i++) await panel.getByTitle("Zoom in").click();
  assert.match(await status.textContent(), /each drawn/);

  const { x, y } = await chart.boundingBox();
  const center = await chart.evaluate((element) => {
    const instance = echarts.getInstanceByDom(element);
    const { xAxis, yAxis } = instance.getOption();
    return instance.convertToPixel(
      "grid",
      [xAxis[0], yAxis[0]].map(({ min, max }) => (min + max) / 2)
    );
  });
  await page.mouse.move(x + center[0], y + center[1]);
  assert.match(
    await status.textContent(),
    /^Rank 0: 4 KiB at offset \d+, at [\d.]+ s, taking 1 µs$/
  );

  await chart.press("0");
  assert.equal(await countVisibleOperations(), 20000);
  await page.mouse.down();
  await page.mouse.move(x + center[0] + 100, y + center[1] - 50);
  await page.mouse.up();
  assert.ok((await countVisibleOperations()) < 5000);
});

definePageTest(
  "a long trace of many ranks keeps every operation and byte",
  "large",
  {},
  async (page) => {
    assert.equal(
      await findChart(page, "Offset against time").locator("output").textContent(),
      "204800 operations in view, in bins"
    );
    assert.equal(
      await findChart(page, "Bytes by rank and time").locator("output").textContent(),
      "800 MiB in view, in bins"
    );
    assert.deepEqual(
      await readColumnValues(page.locator("table", { hasText: "Metadata" }), "Written"),
      [800 * 2 ** 20]
    );
  }
);
