// Numbers as people read them, worded as on the cards.

/** @param {number} number */
export function grouped(number) {
  return Math.round(number).toLocaleString("en-US");
}

/**
 * @param {number} number
 * @param {string} noun
 * @param {string} [plural]
 */
export function counted(number, noun, plural = `${noun}s`) {
  return `${grouped(number)} ${number === 1 ? noun : plural}`;
}

/**
 * @param {number} number
 * @param {number} base
 * @param {string[]} units
 */
function scaled(number, base, units) {
  let power = 0;
  while (number / base ** power >= 999.5 && power < units.length - 1) power++;
  const part = number / base ** power;
  return (power ? part.toPrecision(3) : Math.round(part)) + units[power];
}

/** @param {number} number */
export function compact(number) {
  return scaled(number, 1000, ["", "K", "M", "B", "T", "P"]);
}

/** @param {number} size */
export function bytes(size) {
  return scaled(size, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
}

/** @param {number} share never rounded to all or nothing */
export function percent(share) {
  const hundredths = Math.min(share, 1) * 100;
  if (hundredths < 0.1) return hundredths ? "<0.1%" : "0%";
  if (hundredths >= 99.5 && hundredths < 99.999) return ">99%";
  return `${hundredths.toFixed(hundredths < 9.95 ? 1 : 0)}%`;
}

/**
 * @param {number} number
 * @param {number} least
 * @param {number} most
 */
export function clamp(number, least, most) {
  return Math.max(least, Math.min(most, number));
}
