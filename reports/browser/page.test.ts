// Drives the HTML report of real runs against the reference server.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { type BrowserContextOptions, chromium, type Page } from "playwright-core";

interface Run {
  target: string;
  server_name: string;
  notes: string[];
}

const MARKUP = `</noscript></script><img src=x onerror="document.title='run'">`;
const { MCP_ASSAY = "mcp-assay", CHROMIUM, SCREENSHOTS } = process.env;
const folder = mkdtempSync(join(tmpdir(), "mcp-assay-browser-"));

function assay(...words: string[]): void {
  const { status, stderr } = spawnSync(MCP_ASSAY, words, { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
  assert.equal(status, 1, `${words[0]} should have findings: ${stderr}`);
}

function render(name: string, runs: Run[]): void {
  writeFileSync(join(folder, `${name}.json`), JSON.stringify({ format: 1, runs }));
  assay("report", `${name}.json`, "--html", `${name}.html`);
}

const mcpServers = {
  sound: { command: MCP_ASSAY, args: ["serve"] },
  faulty: { command: MCP_ASSAY, args: ["serve", "--fault", "tools/input-schema-valid"] },
};
writeFileSync(join(folder, "servers.json"), JSON.stringify({ mcpServers }));
assay("check", "--servers", "servers.json", "--json", "small.json", "--html", "small.html");
const { runs }: { runs: Run[] } = JSON.parse(readFileSync(join(folder, "small.json"), "utf8"));

const browser = await chromium.launch({ executablePath: CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** Fails if the page has a script error, or asks for anything but itself. */
async function visit(name: string, options: BrowserContextOptions, use: (page: Page) => Promise<void>): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1000, height: 700 }, ...options });
  const [url, problems]: [string, string[]] = [pathToFileURL(join(folder, `${name}.html`)).href, []];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url() === url || problems.push(request.url()));
  await page.goto(url);
  await use(page);
  await page.close();
  assert.deepEqual(problems, []);
}

async function shoot(page: Page, name: string): Promise<void> {
  if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`) });
}

const rows = (page: Page): Promise<number> => page.locator(".matrix tbody tr:not([hidden])").count();
const hasFocus = (page: Page, selector: string): Promise<boolean> =>
  page.evaluate((it) => document.activeElement?.matches(it) ?? false, selector);

test("the keyboard leads from the matrix to the faulty bytes and back", () =>
  visit("small", {}, async (page) => {
    await shoot(page, "overview");
    for (let presses = 0; presses < 10 && !(await hasFocus(page, "a.fail")); presses++) await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    assert.match(await page.locator(".run:target .finding.fail mark").innerText(), /text/);
    assert.equal(await page.locator("#overview").isVisible(), false);
    await shoot(page, "run");
    await page.keyboard.press("Escape");
    await page.locator("#overview a.fail:focus").waitFor();
  }));

test("filters narrow the matrix by name, rule and outcome", () =>
  visit("small", {}, async (page) => {
    await page.keyboard.press("/");
    assert.ok(await hasFocus(page, "#text"));
    for (const [words, count] of [["sound", 1], ["input-schema-valid", 1], ["nowhere", 0], ["", 2]] as const) {
      await page.fill("#text", words);
      assert.equal(await rows(page), count, words);
    }
    await page.selectOption("#status", "fail");
    assert.equal(await rows(page), 1);
  }));

test("the theme follows the system, and can be switched", () =>
  visit("small", { colorScheme: "dark" }, async (page) => {
    const redOfText = (): Promise<number> =>
      page.evaluate(() => Number(getComputedStyle(document.body).color.match(/\d+/)?.[0]));
    assert.ok((await redOfText()) > 180);
    await shoot(page, "dark");
    await page.click("#theme");
    assert.ok((await redOfText()) < 80);
  }));

test("it fits a phone, and works without scripts", async () => {
  for (const javaScriptEnabled of [true, false]) {
    await visit("small", { viewport: { width: 360, height: 740 }, javaScriptEnabled }, async (page) => {
      const width = (): Promise<number> => page.evaluate(() => document.documentElement.scrollWidth);
      assert.ok((await width()) <= 360);
      await page.locator("a.fail").first().click();
      await page.locator(".run:target mark").first().waitFor();
      assert.ok((await width()) <= 360);
      await shoot(page, "phone");
    });
  }
});

test("a server's markup stays text", () => {
  const hostile = JSON.stringify(runs).replaceAll("track_parcel", JSON.stringify(MARKUP).slice(1, -1));
  render("hostile", JSON.parse(hostile).map((run: Run) => ({ ...run, server_name: MARKUP, notes: [MARKUP] })));
  return visit("hostile", {}, async (page) => {
    await page.locator("a.fail").first().click();
    assert.ok((await page.locator(".run:target .finding.fail summary").innerText()).includes(MARKUP));
    assert.equal(await page.locator("img").count(), 0);
    assert.notEqual(await page.title(), "run");
  });
});

test("a report of 200 servers can be searched and opened", (context) => {
  const copy = (index: number): Run[] => runs.map((run) => ({ ...run, target: `${run.target}-${index}-x` }));
  render("large", Array.from({ length: 100 }, (_, index) => copy(index)).flat());
  const started = performance.now();
  return visit("large", {}, async (page) => {
    context.diagnostic(`loaded in ${Math.round(performance.now() - started)} ms`);
    assert.equal(await rows(page), 200);
    await page.fill("#text", "faulty-73-x");
    assert.equal(await rows(page), 1);
    await page.locator("tr:not([hidden]) a.fail").first().click();
    await page.locator(".run:target mark").first().waitFor();
  });
});
