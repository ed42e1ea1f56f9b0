// Formats quantities and computes axis ticks. ES5, for Duktape.

/** @type {Record<Unit, {minScale: number, base: number, names: string[]}>} */
var UNITS = {
  bytes: { minScale: 1, base: 1024, names: [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"] },
  rate: { minScale: 1, base: 1024, names: [" B/s", " KiB/s", " MiB/s", " GiB/s", " TiB/s"] },
  seconds: { minScale: 1e-9, base: 1000, names: [" ns", " \u00b5s", " ms", " s"] },
  count: { minScale: 1, base: 1000, names: ["", "k", "M", "G", "T"] },
  ops: { minScale: 1, base: 1000, names: [" op/s", "k op/s", "M op/s", "G op/s"] },
  percent: { minScale: 1, base: 1000, names: ["%"] },
};

/**
 * Selects the largest prefix of `unit` whose scale does not exceed `value` after rounding.
 * @param {number} value
 * @param {Unit} unit
 */
function selectUnitPrefix(value, unit) {
  var unitTable = UNITS[unit];
  var size = unitTable.minScale;
  var index = 0;
  for (; value >= size * unitTable.base * 0.9995 && index + 1 < unitTable.names.length; index++) {
    size *= unitTable.base;
  }
  return { size: size, name: unitTable.names[index] };
}

/**
 * Formats `value` with three significant digits and a unit, such as "1.5 GiB".
 * @param {number} value
 * @param {Unit} unit
 */
function formatValue(value, unit) {
  var prefix = selectUnitPrefix(value || 1, unit);
  var scaled = value / prefix.size;
  return (scaled >= 100 ? Math.round(scaled) : Number(scaled.toPrecision(3))) + prefix.name;
}

/** @param {Unit} unit */
function isBinaryUnit(unit) {
  return UNITS[unit].base === 1024;
}

/**
 * @param {number} value
 * @param {number} base
 */
function computeLogarithm(value, base) {
  return Math.log(value) / Math.log(base);
}

/**
 * Rounds `minStep` up to a power of two for binary units, otherwise to 1, 2 or 5 times a power of ten.
 * @param {number} minStep
 * @param {Unit} unit
 */
function roundUpTickStep(minStep, unit) {
  if (isBinaryUnit(unit)) return Math.pow(2, Math.max(0, Math.ceil(computeLogarithm(minStep, 2))));
  var decade = Math.pow(10, Math.floor(computeLogarithm(minStep, 10)));
  var steps = [1, 2, 5, 10].filter(function (factor) {
    return factor * decade >= minStep;
  });
  return Math.max(steps[0] * decade, unit === "count" ? 1 : 0);
}

/**
 * Places about `tickCount` round ticks within `interval`. All labels use the same unit prefix.
 * @param {Interval} interval
 * @param {Unit} unit
 * @param {number} tickCount
 * @returns {Scale}
 */
function createLinearScale(interval, unit, tickCount) {
  var step = roundUpTickStep((interval[1] - interval[0]) / tickCount, unit);
  var ticks = [];
  for (var n = Math.ceil(interval[0] / step); n * step <= interval[1] + step / 1e6; n++) {
    ticks.push(n * step);
  }
  var prefix = selectUnitPrefix(isBinaryUnit(unit) ? Math.min(interval[1], step * 4) : interval[1], unit);
  return {
    min: interval[0],
    max: interval[1],
    ticks: ticks,
    label: function (value) {
      if (value === 0 && unit === "count") return "0";
      return Number((value / prefix.size).toFixed(9)) + prefix.name;
    },
  };
}

/**
 * Encloses `interval` with ticks at powers of two for binary units and counts, otherwise of ten.
 * @param {Interval} interval
 * @param {Unit} unit
 * @param {number} tickCount
 * @returns {Scale}
 */
function createLogScale(interval, unit, tickCount) {
  var base = isBinaryUnit(unit) || unit === "count" ? 2 : 10;
  var minExponent = Math.floor(computeLogarithm(interval[0], base) + 1e-9);
  var maxExponent = Math.max(minExponent + 1, Math.ceil(computeLogarithm(interval[1], base) - 1e-9));
  var stride = Math.ceil((maxExponent - minExponent + 1) / tickCount);
  var mantissas = base === 10 && (maxExponent - minExponent) * 3 <= tickCount ? [1, 2, 5] : [1];
  var max = Math.pow(base, maxExponent);
  var ticks = [];
  for (var power = Math.ceil(minExponent / stride) * stride; power <= maxExponent; power += stride) {
    for (var i = 0; i < (power < maxExponent ? mantissas.length : 1); i++) {
      ticks.push(mantissas[i] * Math.pow(base, power));
    }
  }
  return {
    min: Math.pow(base, minExponent),
    max: max,
    ticks: ticks,
    label: function (value) {
      return unit === "count" ? String(value) : formatValue(value, unit);
    },
  };
}

/**
 * Creates a scale that contains all `values`. A linear scale starts at zero.
 * @param {Axis} axis
 * @param {number[]} values
 * @param {number} tickCount
 */
function createScale(axis, values, tickCount) {
  var min = Infinity;
  var max = 0;
  values.forEach(function (value) {
    if (value > 0) min = Math.min(min, value);
    if (value > max) max = value;
  });
  if (max === 0) min = max = 1;
  if (axis.log) return createLogScale([min, max], axis.unit, tickCount);
  var step = roundUpTickStep(max / tickCount, axis.unit);
  return createLinearScale([0, Math.ceil(max / step - 1e-6) * step], axis.unit, tickCount);
}
