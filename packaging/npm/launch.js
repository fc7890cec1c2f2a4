#!/usr/bin/env node
// Runs the binary from this platform's package, which npm picks among the optional dependencies.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const COULD_NOT_TEST = 3;
const isWindows = process.platform === "win32";
const platformPackage = `mcp-assay-${process.platform}-${process.arch}`;

/** @param {string} problem @returns {never} */
function fail(problem) {
  console.error(`error: ${problem}`);
  process.exit(COULD_NOT_TEST);
}

/** @returns {string} */
function findBinary() {
  try {
    return createRequire(import.meta.url).resolve(`${platformPackage}/mcp-assay${isWindows ? ".exe" : ""}`);
  } catch {
    fail(
      `the package ${platformPackage} is not installed. Either optional dependencies were omitted, ` +
        "or there is no binary for this platform and mcp-assay has to be built with cargo.",
    );
  }
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  // On Windows the console tells the child itself, and `kill` would end it before it stops its server.
  process.on(signal, () => isWindows || child.kill(signal));
}
child.on("error", (error) => fail(`cannot start the binary of ${platformPackage}: ${error.message}`));
child.on("exit", (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : status));
