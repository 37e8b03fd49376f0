// Uses the deployed application in a browser, and prints what it shows.
import { chromium } from "playwright-core";

const [executablePath, origin] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage();
let loads = 0;
page.on("load", () => loads++);
page.on("pageerror", (error) => console.log(error));

await page.goto(`${origin}/?visitor=Ada`);
console.log(await page.locator("h1").evaluate((heading) => getComputedStyle(heading).color));

// The button is disabled until the page's scripts have run.
await page.click("#cups");
await page.click("#cups");
console.log(await page.textContent("#cups"));

await page.fill("[name=tea]", "matcha");
await page.click("#order");
console.log(await page.textContent("#ordered"));

await page.click("text=About");
console.log(await page.textContent("h2"));
console.log(`${loads} load`);
await browser.close();
