// draw-time.mjs PAGE: prints the seconds from opening a page until its last chart is painted.
import { launchBrowser, openPage } from "./browser.mjs";

const browser = await launchBrowser();
const { page } = await openPage(browser, process.argv[2]);
const waitForPaint = () =>
  new Promise((resolve) =>
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))
  );
console.log((await page.evaluate(waitForPaint)) / 1000);
await browser.close();
