// Runs the nodes of graph.py for one row. A node is computed again only if its inputs changed.

const ELEMENTWISE = {
  Add: (x, y) => x + y,
  Sub: (x, y) => x - y,
  Mul: (x, y) => x * y,
  Div: (x, y) => x / y,
  Less: (x, y) => x < y,
  Greater: (x, y) => x > y,
  Equal: (x, y) => x === y,
  And: (x, y) => x && y,
  Or: (x, y) => x || y,
  Not: (x) => !x,
  IsNaN: Number.isNaN,
  Where: (test, x, y) => (test ? x : y),
};

function numbers(base64) {
  return new Float64Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
}

// Returns a function that gives a node's i-th number.
function formula(operation, inputs, width, data) {
  const [x, y = x, z = x] = inputs;
  const run = (i) => x.subarray((i * x.length) / width, ((i + 1) * x.length) / width);
  switch (operation) {
    case "Pick": {
      const places = inputs.flatMap((input) => Array.from(input, (_, at) => [input, at]));
      return (i) => places[data[i]][0][places[data[i]][1]];
    }
    case "MatMul":
      return (i) => x.reduce((total, value, j) => total + value * data[j * width + i], 0);
    case "ReduceSum":
      return (i) => run(i).reduce((total, value) => total + value);
    case "ReduceMax":
      return (i) => Math.max(...run(i));
    case "Lookup":
      return (i) => data[x[0] * width + i];
    case "Search":
      return () => {
        let [low, high] = [0, data.length];
        while (low < high) {
          const middle = (low + high) >> 1;
          [low, high] = data[middle] < x[0] ? [middle + 1, high] : [low, middle];
        }
        return low;
      };
  }
  const rule = ELEMENTWISE[operation] ?? Math[operation.toLowerCase()];
  const [a, b, c] = [x, y, z].map((input) => Number(input.length > 1));
  // A missing input repeats the first, which changes no maximum or minimum.
  return (i) => rule(x[a * i], y[b * i], z[c * i]);
}

// Returns a function from the fields' values to the outputs, by name.
function compile(model) {
  const values = [];
  const steps = model.nodes.map(([operation, inputs, width, text]) => {
    const data = numbers(text);
    values.push(operation === "Constant" ? data : new Float64Array(width));
    const compute = inputs.length && formula(operation, inputs.map((n) => values[n]), width, data);
    return { inputs, compute };
  });
  let changed = steps.map(() => true);
  return (row) => {
    [...model.covariates, ...model.responses].forEach(({ node }, j) => {
      if (node === null || Object.is(values[node][0], row[j])) return;
      [values[node][0], changed[node]] = [row[j], true];
    });
    steps.forEach(({ inputs, compute }, n) => {
      if (!inputs.some((input) => changed[input])) return;
      for (let i = 0; i < values[n].length; i++) values[n][i] = compute(i);
      changed[n] = true;
    });
    changed = steps.map(() => false);
    const outputs = Object.entries(model.outputs);
    return Object.fromEntries(outputs.map(([name, n]) => [name, Array.from(values[n])]));
  };
}
