// Reads the form, and shows what the model says. The user's names only ever become text.

const model = JSON.parse(document.getElementById("model").textContent);
const [run, p, m] = [compile(model), model.covariates.length, model.responses.length];
const element = (id) => document.getElementById(id);
const controls = [...document.querySelectorAll("[data-field]")];
const percent = (share) => `${Number((100 * share).toPrecision(10))}%`;
const centile = (share) => (Number.isNaN(share) ? "" : (100 * share).toFixed(1));

function read(control) {
  if (control.tagName === "SELECT") return Number(control.value);
  return control.valueAsNumber / (control.type === "number" ? 1 : 86400000);
}

function showPicture(row, window) {
  const axes = m > 2 ? ["across", "up"].map((id) => Number(element(id).value)) : [0, 1].slice(0, m);
  const pair = [...new Set(axes)];
  const holds = (point) => run(row.map((value, j) => point[pair.indexOf(j - p)] ?? value)).inside;
  const ranges = pair.map((j) => [window[j], window[m + j]]);
  const names = pair.map((j) => model.responses[j].name);
  const shown = draw(element("picture"), holds, ranges, pair.map((j) => row[p + j]), names);
  const regions = `the ${model.levels.map(percent).join(", ")} region`;
  const others = pair.length < m ? ", with the other results as entered" : "";
  element("caption").textContent = shown
    ? `Shaded: ${regions}${others}. The dot is this case.`
    : `No part of ${regions} shows at this scale${others}.`;
}

function verdict(row, answer) {
  if (controls.some((control) => control.validity.badInput)) return ["Enter only numbers and dates."];
  if (row.slice(p).some(Number.isNaN)) return ["Enter every result for a verdict."];
  if (Number.isNaN(answer.centile[0])) return ["The model has no answer for these covariates."];
  const place = (level, i) => `${answer.inside[i] ? "Inside" : "Outside"} the ${percent(level)} region.`;
  return [model.levels.map(place).join(" "), answer.inside.includes(1) ? "inside" : "outside"];
}

let waiting;
function update() {
  const row = controls.map(read);
  const answer = run(row);
  const [text, kind = ""] = verdict(row, answer);
  Object.assign(element("verdict"), { textContent: text, className: kind });
  element("joint").hidden = !kind || !model.graded;
  element("centile").textContent = centile(answer.centile[0]);
  element("extrapolated").hidden = !answer.extrapolated[0] || row.slice(p).every(Number.isNaN);
  document.querySelectorAll(".own").forEach((output, j) => {
    output.textContent = kind && answer.own ? `centile ${centile(answer.own[j])}` : "";
  });
  element("figure").hidden = !kind;
  clearTimeout(waiting);
  if (kind) waiting = setTimeout(showPicture, 150, row, answer.window);
}

document.addEventListener("input", update);
update();
