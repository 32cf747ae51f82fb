// Opens a demur model and decides rows, with onnxruntime-node or onnxruntime-web as `ort`.

export async function openModel(ort, bytes) {
  const card = readCard(bytes);
  if (card.format > 3 || card.interface !== "table") {
    throw new Error("This program reads formats 1 to 3 with the table interface.");
  }
  const session = await ort.InferenceSession.create(bytes);
  if (card.stake_column && !session.outputNames.includes("row_cost")) {
    throw new Error("This older file does not read its stakes. Write it again with demur export.");
  }

  const numbers = card.numbers.map((name) => numberReader(card, name));
  const categories = card.categories.map((name) => categoryReader(card, name));

  // `rows` is a list of objects by column name. `cost` is one number, or one for each row.
  async function decide(rows, cost = card.cost) {
    const tensor = (type, readers) =>
      new ort.Tensor(
        type,
        rows.flatMap((row) => readers.map((read) => read(row))),
        [rows.length, readers.length],
      );
    const feed = { cost: new ort.Tensor("float32", [cost].flat()) };
    if (numbers.length) feed.numbers = tensor("float64", numbers);
    if (categories.length) feed.categories = tensor("string", categories);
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

const NULL_WORDS = ["NULL", "null", "None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"];
const DIGITS = new Map([["true", "1"], ["false", "0"]]);
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

const text = (cell) => String(cell ?? "").replace(/^\p{White_Space}+|\p{White_Space}+$/gu, "");

function cellOf(row, name) {
  if (!(name in row)) throw new Error(`A row lacks the column ${name}.`);
  return row[name];
}

// Number() gives NaN for a typing error, which would pass as a missing value.
function numberReader(card, name) {
  const style = card.number_styles?.[name];
  return (row) => {
    const cell = text(cellOf(row, name));
    if (card.missing_markers.includes(cell)) return NaN;
    const digits = (style?.whole && style.largest === 1 && DIGITS.get(cell.toLowerCase())) || cell;
    if (!NUMBER.test(digits)) throw new Error(`${name} must be a number, got ${cell}.`);
    return Number(digits);
  };
}

// The same for TRUE and true, for 1.0 and 1, and for an accent in one or two characters.
function meaning(spelling) {
  const bare = spelling.replace(/^'(?=[=@+-])/, "").replace(/^(-?\d+)\.0+$/, "$1");
  return DIGITS.has(bare.toLowerCase()) ? bare.toLowerCase() : bare.normalize("NFC");
}

// Gives a row's text for a column of `categories`: a known category, if one means the same.
function categoryReader(card, name) {
  const kind = card.kinds?.[name];
  if (["text", "date", "quantity"].includes(kind?.name)) {
    // The graph reads these itself.
    const spelt = (cell) => (typeof cell === "number" ? text(cell).replace(".", kind.decimal) : text(cell));
    return (row) => spelt(cellOf(row, name));
  }
  const known = new Set(card.known_categories[name]);
  const byMeaning = new Map([...known].sort().reverse().map((spelling) => [meaning(spelling), spelling]));
  const yesOrNo = [...NULL_WORDS, ...[...DIGITS].flat()];
  if ([...byMeaning.keys()].every((key) => yesOrNo.includes(key))) {
    for (const pair of DIGITS) {
      const found = byMeaning.get(pair[0]) ?? byMeaning.get(pair[1]);
      for (const key of pair) if (found && !byMeaning.has(key)) byMeaning.set(key, found);
    }
  }
  const hadEmpty = card.had_empty?.[name];
  const nullWords = NULL_WORDS.filter((word) => known.has(word));
  if (hadEmpty && !nullWords.length) for (const word of NULL_WORDS) byMeaning.set(word, "");
  const forNull = hadEmpty === false && nullWords.length === 1 && nullWords[0] !== "NA" ? nullWords[0] : "";

  return (row) => {
    const cell = cellOf(row, name);
    const spelling = cell === null ? forNull : text(cell);
    if (known.has(spelling)) return spelling;
    // A number has no spelling, so 2.5 may be "2.50".
    const equal = typeof cell === "number" ? [...known].filter((k) => NUMBER.test(k) && Number(k) === cell) : [];
    return equal.length === 1 ? equal[0] : (byMeaning.get(meaning(spelling)) ?? spelling);
  };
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
