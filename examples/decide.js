// Decide rows in Node.
//
//   node decide.js model.onnx rows.json [COST]

import { readFile } from "node:fs/promises";
import { openModel } from "./demur.js";

process.env.ORT_DISABLE_TELEMETRY ??= "1"; // read when onnxruntime is imported
const ort = await import("onnxruntime-node");

const [modelPath, rowsPath, cost] = process.argv.slice(2);
if (!rowsPath) {
  console.error("usage: node decide.js model.onnx rows.json [COST]");
  process.exit(2);
}
const model = await openModel(ort, await readFile(modelPath));
const rows = JSON.parse(await readFile(rowsPath, "utf8"));
for (const result of await model.decide(rows, cost === undefined ? undefined : Number(cost))) {
  console.log(JSON.stringify(result));
}
