// Avro's binary encoding, to the text of JSON. Text keeps every digit of a long.

/** Items can take no bytes at all, so their number needs a bound of its own. */
const MOST_VALUES = 200_000;

const utf8 = new TextDecoder();

/**
 * Finds the named types, by their full names.
 * @param {any} type @param {string} space @param {Map<string, any>} named
 */
function gather(type, space, named) {
  if (Array.isArray(type)) type.forEach((branch) => gather(branch, space, named));
  if (typeof type?.type === "undefined") return;
  if (["record", "error", "enum", "fixed"].includes(type.type)) {
    const full = type.name.includes(".") ? type.name : `${type.namespace ?? space}.${type.name}`;
    space = full.slice(0, full.lastIndexOf("."));
    named.set(full, { ...type, space });
  }
  const fields = (type.fields ?? []).map((/** @type {any} */ field) => field.type);
  gather([type.type, type.items, type.values, ...fields], space, named);
}

class Reader {
  at = 0;
  values = 0;
  /** @type {Map<string, any>} */
  named = new Map();

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** @param {number} size */
  take(size) {
    if (size < 0 || this.at + size > this.bytes.length) throw new Error("it ends too soon");
    return this.bytes.slice(this.at, (this.at += size));
  }

  long() {
    let zigzag = 0n;
    for (let shift = 0n; shift < 70n; shift += 7n) {
      const [byte] = this.take(1);
      zigzag |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return (zigzag >> 1n) ^ -(zigzag & 1n);
    }
    throw new Error("a number is too long");
  }

  sized() {
    return this.take(Number(this.long()));
  }

  /** @param {4 | 8} size */
  real(size) {
    const view = new DataView(this.take(size).buffer);
    const number =
      size === 4 ? Number(view.getFloat32(0, true).toPrecision(7)) : view.getFloat64(0, true);
    return isFinite(number) ? String(number) : `"${number}"`;
  }

  /** @template T @param {T[]} choices */
  choice(choices) {
    const chosen = choices[Number(this.long())];
    if (chosen === undefined) throw new Error("a union or an enum has no such branch");
    return chosen;
  }

  /** @param {() => string} item */
  blocks(item) {
    const items = [];
    for (let count; (count = Number(this.long())) !== 0;) {
      if (count < 0) this.long(); // the block's size
      for (let left = Math.abs(count); left > 0; left--) items.push(item());
    }
    return items.join(",");
  }

  /** @param {any} type @param {string} space @returns {string} */
  value(type, space) {
    if (++this.values > MOST_VALUES) throw new Error("it has too many values");
    if (Array.isArray(type)) return this.value(this.choice(type), space);
    switch (type.type ?? type) {
      case "null":
        return "null";
      case "boolean":
        return String(this.take(1)[0] !== 0);
      case "int":
      case "long":
        return String(this.long());
      case "float":
        return this.real(4);
      case "double":
        return this.real(8);
      case "string":
        return JSON.stringify(utf8.decode(this.sized()));
      case "bytes":
      case "fixed": {
        const bytes = type.type === "fixed" ? this.take(type.size) : this.sized();
        return JSON.stringify(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
      }
      case "enum":
        return JSON.stringify(this.choice(type.symbols));
      case "array":
        return `[${this.blocks(() => this.value(type.items, space))}]`;
      case "map":
        return `{${this.blocks(() => `${this.value("string", space)}:${this.value(type.values, space)}`)}}`;
      case "record":
      case "error":
        return this.record(this.find(type.name, type.namespace ?? space));
      default:
        return type.type ? this.value(type.type, space) : this.reference(type, space);
    }
  }

  /** @param {string} name @param {string} space */
  find(name, space) {
    const full = name.includes(".") ? name : `${space}.${name}`;
    const type = this.named.get(full) ?? this.named.get(`.${name}`);
    if (!type) throw new Error(`the schema has no type ${name}`);
    return type;
  }

  /** @param {string} name @param {string} space */
  reference(name, space) {
    const type = this.find(name, space);
    return this.value(type, type.space);
  }

  /** @param {{fields: {name: string, type: any}[], space: string}} type */
  record({ fields, space }) {
    const members = fields.map(
      (field) => `${JSON.stringify(field.name)}:${this.value(field.type, space)}`,
    );
    return `{${members.join(",")}}`;
  }
}

/** Throws unless the bytes are one value of the schema. @param {string} schema @param {Uint8Array} bytes */
export function avroToJson(schema, bytes) {
  const reader = new Reader(bytes);
  const root = JSON.parse(schema);
  gather(root, "", reader.named);
  const json = reader.value(root, "");
  if (reader.at < bytes.length) throw new Error("bytes are left over");
  return json;
}
