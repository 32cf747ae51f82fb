// Opens a demur model and decides rows, with onnxruntime-node or onnxruntime-web as `ort`.

export async function openModel(ort, bytes) {
  const card = readCard(bytes);
  if (card.format !== 1 || card.interface !== "table") {
    throw new Error("This program reads format 1 with the table interface.");
  }
  const session = await ort.InferenceSession.create(bytes);

  // `rows` is a list of objects by column name. `cost` is one number, or one for each row.
  async function decide(rows, cost = card.cost) {
    const tensor = (type, names, read) =>
      new ort.Tensor(
        type,
        rows.flatMap((row) => names.map((name) => read(row, name, card))),
        [rows.length, names.length],
      );
    const feed = { cost: new ort.Tensor("float32", [cost].flat()) };
    if (card.numbers.length) feed.numbers = tensor("float64", card.numbers, number);
    if (card.categories.length) feed.categories = tensor("string", card.categories, category);
    const outputs = await session.run(feed);
    return rows.map((_, at) => ({
      prediction: outputs.prediction.data[at],
      rejected: Boolean(outputs.rejected.data[at]),
      best_guess: card.classes[Number(outputs.class_index.data[at])],
      confidence: outputs.confidence.data[at],
    }));
  }
  return { card, decide };
}

function text(row, name) {
  if (!(name in row)) throw new Error(`A row lacks the column ${name}.`);
  return String(row[name] ?? "").trim();
}

// A number or a boolean stands for the category that equals it, such as "True" for true.
function category(row, name, card) {
  const cell = text(row, name);
  const spellings = [cell];
  if (row[name] === true) spellings.push("True", "TRUE");
  if (row[name] === false) spellings.push("False", "FALSE");
  if (Number.isInteger(row[name])) spellings.push(`${cell}.0`);
  return spellings.find((spelling) => card.known_categories[name].includes(spelling)) ?? cell;
}

// Number() gives NaN for a typing error, which would pass as a missing value.
function number(row, name, card) {
  const cell = text(row, name);
  if (card.missing_markers.includes(cell)) return NaN;
  if (Number.isNaN(Number(cell))) throw new Error(`${name} must be a number, got ${cell}.`);
  return Number(cell);
}

// onnxruntime for JavaScript does not expose a model's metadata. It is field 14 of the file's
// protobuf message: pairs with the key in field 1 and the value in field 2.
export function readCard(bytes) {
  const decoder = new TextDecoder();
  for (const [field, content] of fields(bytes)) {
    const pair = field === 14 ? Object.fromEntries(fields(content)) : {};
    if (decoder.decode(pair[1]) === "demur") return JSON.parse(decoder.decode(pair[2]));
  }
  throw new Error("This file is not a demur model: it has no card.");
}

// The fields of a protobuf message that have a length. The others here are single integers.
function* fields(bytes) {
  let at = 0;
  function integer() {
    let value = 0;
    for (let scale = 1; at < bytes.length; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (bytes[at++] < 128) break;
    }
    return value;
  }
  while (at < bytes.length) {
    const [tag, size] = [integer(), integer()];
    if (tag % 8 === 2) yield [tag >> 3, bytes.subarray(at, (at += size))];
  }
}
