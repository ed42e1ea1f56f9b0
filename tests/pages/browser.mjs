// Opens a page in headless Chromium. Any console message, exception or network request is an error.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const { chromium } = createRequire(new URL("../../web/", import.meta.url))("playwright-core");

export function launchBrowser() {
  const findChromium = () =>
    execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser"]);
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? String(findChromium()).trim() });
}

export async function openPage(browser, path, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, ...options });
  const url = pathToFileURL(path).href;
  const errors = [];
  page.setDefaultTimeout(200_000);
  page.on("console", (message) => errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("request", (request) => request.url() === url || errors.push(request.url()));
  await page.goto(url);
  await waitUntilRendered(page);
  return { page, errors };
}

export function waitUntilRendered(page) {
  return page.locator("body:not([aria-busy=true])").waitFor();
}
